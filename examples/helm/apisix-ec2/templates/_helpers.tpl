{{- define "apisix-ec2.name" -}}
{{ contains .Chart.Name .Release.Name | ternary .Release.Name (print .Release.Name "-" .Chart.Name) | trunc 63 | trimSuffix "-" }}
{{- end }}

{{- define "apisix-ec2.selector" -}}
{ app.kubernetes.io/name: {{ include "apisix-ec2.name" . }} }
{{- end }}

{{/* The controller's file. */}}
{{- define "apisix-ec2.config" -}}
{{- $secret := "/etc/apisix-ec2/secret" }}
{{- $ours := dict "listen" "[::]:9280" }}
{{- if ne (dig "gateway" "mode" .Values.mode .Values.config) .Values.mode }}
{{- fail "config.gateway.mode: set the chart's own value, mode, which also decides the replicas and the volume" }}
{{- else if eq .Values.mode "discovery" }}
{{- $_ := set $ours "gateway" (dict "mode" "discovery") }}
{{- $_ = set $ours "state_dir" "/var/lib/apisix-ec2" }}
{{- $_ = set $ours "api_key_file" (print $secret "/api-key") }}
{{- $_ = set $ours "read_key_file" (print $secret "/read-key") }}
{{- else }}
{{- $_ := set $ours "gateway" (dict "url" .Values.admin.url "key_file" (print $secret "/admin-key")) }}
{{- if (.Values.admin.etcd).endpoints }}
{{- $url := print (.Values.config.listen_tls | empty | ternary "http" "https") "://${POD_IP}:9280" }}
{{- $_ = set $ours "etcd" (merge (deepCopy .Values.admin.etcd) (dict "advertise_url" $url)) }}
{{- end }}
{{- end }}
{{- mergeOverwrite $ours (deepCopy .Values.config) | toYaml }}
{{- end }}

{{/* Only an election allows more than one. */}}
{{- define "apisix-ec2.replicas" -}}
{{ (include "apisix-ec2.config" . | fromYaml).etcd | empty | ternary 1 .Values.admin.replicas }}
{{- end }}
