{{- if .Values.serviceMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ .Release.Name }}
  labels: {{- merge (include "tilewatch.labels" . | fromYaml) .Values.serviceMonitor.labels | toYaml | nindent 4 }}
spec:
  # The job is then `tilewatch`, which the alerts in docs/alerts.yml expect.
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels: {{- include "tilewatch.labels" . | nindent 6 }}
  endpoints:
    - port: http
      path: /metrics
      interval: {{ .Values.serviceMonitor.interval }}
      # `node` is tilewatch's name for the group, and not the machine.
      honorLabels: true
      {{- with include "tilewatch.tokenSecret" . }}
      authorization:
        credentials:
          name: {{ quote . }}
          key: token
      {{- end }}
{{- end }}
