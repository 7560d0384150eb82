{{- if not (regexMatch `^(\s|#.*\n)*(\[|(#.*)?$)` .Values.sharedConfig) }}
  {{- fail "sharedConfig must begin with a table; a key before that belongs in defaults.keys" }}
{{- end }}
{{- range include "tilewatch.groups" . | fromJsonArray }}
{{- $keys := dict "node" .node "journal.dir" "/var/lib/tilewatch/journal" "http.listen" "0.0.0.0:8790" }}
{{- if include "tilewatch.tokenSecret" $ }}{{ $_ := set $keys "http.token_file" "token" }}{{ end }}
{{- range $key, $_ := pick .keys "node" "journal.dir" "http.listen" "http.token" "http.token_file" "http.tls" }}
  {{- fail (printf "keys: %s is up to the chart; see `node`, `storage` and `token`, and use an Ingress for TLS" $key) }}
{{- end }}
{{- $own := printf "%s\n%s" (.config | default "") $.Values.sharedConfig }}
{{- if regexMatch `(?m)^\s*(\[\s*(journal|http)\s*\]|node\s*=)` $own }}
  {{- fail (printf "group %s: the chart writes node, [journal] and [http]; give their values in `node` and `keys`" .name) }}
{{- end }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .fullName }}
  labels: {{- toYaml .labels | nindent 4 }}
data:
  tilewatch.toml: |
    {{- range $key, $value := merge $keys .keys }}
    {{ $key }} = {{ toRawJson $value }}
    {{- end }}
    {{ $own | trim | nindent 4 }}
---
# It exists even when empty, so that a first password changes nothing in the pod.
apiVersion: v1
kind: Secret
metadata:
  name: {{ .fullName }}
  labels: {{- toYaml .labels | nindent 4 }}
data:
  {{- range $file, $content := .secrets }}
  {{ quote $file }}: {{ b64enc $content | quote }}
  {{- else }} {}
  {{- end }}
{{- end }}
{{- if and (include "tilewatch.tokenSecret" .) (not .Values.token.existingSecret) }}
{{- $installed := lookup "v1" "Secret" .Release.Namespace (include "tilewatch.tokenSecret" .) | dig "data" "token" "" }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ include "tilewatch.tokenSecret" . }}
  labels: {{- include "tilewatch.labels" . | nindent 4 }}
data:
  token: {{ b64enc .Values.token.value | default $installed | default (randAlphaNum 32 | b64enc) | quote }}
{{- end }}
