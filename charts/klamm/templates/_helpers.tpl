{{- define "klamm.name" -}}
{{ .Release.Name | trimSuffix "-operator" }}-operator
{{- end }}

{{/* For objects outside the release's namespace, where another release may have the same name. */}}
{{- define "klamm.qualifiedName" -}}
{{ include "klamm.name" . }}:{{ .Release.Namespace }}
{{- end }}

{{- define "klamm.selector" -}}
app.kubernetes.io/name: klamm-operator
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "klamm.labels" -}}
{{ include "klamm.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/*
Takes (list $ NAME), and is not empty if this release manages that definition. Helm refuses to
install over one that kubectl or another release made, so such a one is left to its maker.
*/}}
{{- define "klamm.managesCrd" -}}
{{- $root := first . -}}
{{- if $root.Values.crds.install -}}
{{- $live := lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" (last .) -}}
{{- $release := dig "metadata" "annotations" "meta.helm.sh/release-name" "" $live -}}
{{- $namespace := dig "metadata" "annotations" "meta.helm.sh/release-namespace" "" $live -}}
{{- if or (not $live) (and (eq $release $root.Release.Name) (eq $namespace $root.Release.Namespace)) -}}
yes
{{- end -}}
{{- end -}}
{{- end }}

{{/*
A role and its binding to the operator. Takes a dict of root, name, rules and, unless the role is
cluster-wide, namespace.
*/}}
{{- define "klamm.grant" -}}
{{- $kind := ternary "Role" "ClusterRole" (hasKey . "namespace") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  {{- include "klamm.grantMetadata" . | nindent 2 }}
rules:
  {{- include .rules .root | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- include "klamm.grantMetadata" . | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ .name | quote }}
subjects:
  - kind: ServiceAccount
    name: {{ include "klamm.name" .root }}
    namespace: {{ .root.Release.Namespace | quote }}
{{- end }}

{{- define "klamm.grantMetadata" -}}
name: {{ .name | quote }}
{{- with .namespace }}
namespace: {{ . | quote }}
{{- end }}
labels:
  {{- include "klamm.labels" .root | nindent 2 }}
{{- end }}
