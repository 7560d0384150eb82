{{/* Of a whole release. They leave out the versions, since a claim's labels cannot change. */}}
{{- define "tilewatch.labels" -}}
app.kubernetes.io/name: tilewatch
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "tilewatch.tokenSecret" -}}
{{ .Values.token.existingSecret | default (ternary (printf "%s.token" .Release.Name) "" (or (ne .Values.token.value "") .Values.serviceMonitor.enabled)) }}
{{- end }}

{{/* The groups as a JSON list, each with the defaults, its objects' name, its labels and its node name. */}}
{{- define "tilewatch.groups" -}}
{{- $groups := list }}
{{- $taken := dict }}
{{- range .Values.groups }}
  {{- $group := mergeOverwrite (deepCopy $.Values.defaults) (deepCopy .) }}
  {{- $name := printf "%s-%s" $.Release.Name .name }}
  {{- if gt (len $name) 52 }}
    {{- fail (printf "%s is longer than the 52 characters that a StatefulSet's name may have" $name) }}
  {{- end }}
  {{- $node := $group.node | default $name }}
  {{- range $claim := list (printf "the name %s" .name) (printf "the node name %s" $node) }}
    {{- if hasKey $taken $claim }}{{ fail (printf "two groups have %s" $claim) }}{{ end }}
    {{- $_ := set $taken $claim true }}
  {{- end }}
  {{- $labels := set (include "tilewatch.labels" $ | fromYaml) "app.kubernetes.io/component" .name }}
  {{- $groups = append $groups (mergeOverwrite $group (dict "fullName" $name "node" $node "labels" $labels)) }}
{{- end }}
{{- toJson $groups }}
{{- end }}
