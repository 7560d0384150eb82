{{- range include "tilewatch.groups" . | fromJsonArray }}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ .fullName }}
  labels: {{- toYaml .labels | nindent 4 }}
spec:
  # A second pod would watch the same cameras under the same name.
  replicas: 1
  serviceName: {{ .fullName }}
  # Otherwise an upgrade waits for a pod that the upgrade is meant to mend.
  podManagementPolicy: Parallel
  selector:
    matchLabels: {{- toYaml .labels | nindent 6 }}
  # Nothing here depends on the config, so a change of that restarts no pod. `--watch` reloads it.
  template:
    metadata:
      labels: {{- toYaml .labels | nindent 8 }}
    spec:
      {{- range $key, $value := pick . "runtimeClassName" "nodeSelector" "affinity" "tolerations" }}
      {{- if $value }}
      {{ $key }}: {{ toJson $value }}
      {{- end }}
      {{- end }}
      {{- with $.Values.imagePullSecrets }}
      imagePullSecrets: {{ toJson . }}
      {{- end }}
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 10
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        supplementalGroups: {{ toJson .supplementalGroups }}
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: tilewatch
          image: {{ printf "%s:%s" $.Values.image.repository ($.Values.image.tag | default $.Chart.AppVersion) | quote }}
          imagePullPolicy: {{ $.Values.image.pullPolicy }}
          args: [run, --watch, /etc/tilewatch/tilewatch.toml]
          {{- with .env }}
          env:
            {{- range $name, $value := . }}
            - name: {{ quote $name }}
              value: {{ quote $value }}
            {{- end }}
          {{- end }}
          ports:
            - name: http
              containerPort: 8790
          # A first start may download a model, and one after an upgrade may migrate a large journal.
          startupProbe:
            httpGet: { path: /livez, port: http }
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 180
          livenessProbe:
            httpGet: { path: /livez, port: http }
            timeoutSeconds: 5
          # The page and the metrics must stay in reach while a camera is dead.
          readinessProbe:
            httpGet: { path: /livez, port: http }
            timeoutSeconds: 5
          {{- with .resources }}
          resources: {{ toJson . }}
          {{- end }}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: config
              mountPath: /etc/tilewatch
              readOnly: true
            - name: journal
              mountPath: /var/lib/tilewatch
      volumes:
        # One volume for all, so that a changed password replaces the config's file too, and is reloaded.
        - name: config
          projected:
            defaultMode: 0440
            sources:
              - configMap:
                  name: {{ .fullName }}
              - secret:
                  name: {{ .fullName }}
              {{- range .existingSecrets }}
              - secret:
                  name: {{ quote . }}
              {{- end }}
              {{- with include "tilewatch.tokenSecret" $ }}
              - secret:
                  name: {{ quote . }}
                  items: [{ key: token, path: token }]
              {{- end }}
  volumeClaimTemplates:
    - metadata:
        name: journal
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .storage.className }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests:
            storage: {{ quote .storage.size }}
{{- end }}
