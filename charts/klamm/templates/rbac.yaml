apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "klamm.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "klamm.labels" . | nindent 4 }}
{{- $name := include "klamm.qualifiedName" . }}
{{- range .Values.watchNamespaces }}
{{- include "klamm.grant" (dict "root" $ "name" $name "rules" "klamm.rules.watched" "namespace" .) }}
{{- else }}
{{- include "klamm.grant" (dict "root" $ "name" $name "rules" "klamm.rules.watched") }}
{{- end }}
{{- if .Values.zoneDiscovery }}
{{- include "klamm.grant" (dict "root" . "name" (print $name ":zones") "rules" "klamm.rules.zones") }}
{{- end }}
{{- include "klamm.grant" (dict "root" . "name" (print $name ":election") "rules" "klamm.rules.election" "namespace" .Release.Namespace) }}
