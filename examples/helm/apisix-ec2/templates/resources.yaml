{{- $name := include "apisix-ec2.name" . }}
{{- $persistence := .Values.discovery.persistence -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  {{- with .Values.serviceAccount.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}
data:
  controller.yaml: |
    {{- include "apisix-ec2.config" . | nindent 4 }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
spec:
  selector: {{ include "apisix-ec2.selector" . }}
  {{- if eq .Values.mode "discovery" }}
  # The feed has the stored nodes before the controller is ready.
  publishNotReadyAddresses: true
  {{- end }}
  ports:
    - { name: status, port: 9280, targetPort: status }
{{- if gt (include "apisix-ec2.replicas" . | int) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $name }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{ include "apisix-ec2.selector" . }}
{{- end }}
{{- if and (eq .Values.mode "discovery") $persistence.enabled (not $persistence.existingClaim) }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ $name }}
spec:
  accessModes: [ReadWriteOnce]
  {{- with $persistence.storageClass }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests: { storage: {{ quote $persistence.size }} }
{{- end }}
