{{- range include "tilewatch.groups" . | fromJsonArray }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ .fullName }}
  labels: {{- toYaml .labels | nindent 4 }}
spec:
  type: {{ $.Values.service.type }}
  selector: {{- toYaml .labels | nindent 4 }}
  ports:
    - name: http
      port: 8790
      targetPort: http
{{- end }}
