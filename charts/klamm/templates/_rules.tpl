{{/* What the operator does in a namespace that it watches. */}}
{{- define "klamm.rules.watched" -}}
# patch: finalizers
- apiGroups: [klamm.dev]
  resources: [kafkaclusters]
  verbs: [get, list, watch, patch]
- apiGroups: [klamm.dev]
  resources: [topics, consumergroups, users]
  verbs: [list, watch, patch]
- apiGroups: [klamm.dev]
  resources: [kafkaclusters/status, topics/status, consumergroups/status, users/status]
  verbs: [patch]
# delete, in these three: storage.deleteClaims, and starting over before any claim is bound.
# A zone's StatefulSet also goes with its last broker, and is made again for larger claims.
# A claim is patched to grow it, and deleted when a user asks for its replacement.
- apiGroups: [apps]
  resources: [statefulsets]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [""]
  resources: [configmaps]
  verbs: [get, list, watch, create, update, patch, delete]
- apiGroups: [""]
  resources: [persistentvolumeclaims]
  verbs: [list, watch, patch, delete]
# delete, in these two: what a listener or the spec no longer needs.
- apiGroups: [""]
  resources: [services]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [networking.k8s.io]
  resources: [networkpolicies]
  verbs: [get, list, watch, create, patch, delete]
# Certificates and users' credentials. Each is read by name, so there is no list and no watch.
# delete: the authorities, under storage.deleteClaims.
- apiGroups: [""]
  resources: [secrets]
  verbs: [get, create, update, delete]
- apiGroups: [policy]
  resources: [poddisruptionbudgets]
  verbs: [get, list, watch, create, patch]
# delete: restarts. patch: a consumer's zone, and making kubelet deliver a broker's certificates.
# create: only dry runs, to check a consumer's template.
- apiGroups: [""]
  resources: [pods]
  verbs: [get, list, watch, create, patch, delete]
# A finalizer lets go when its namespace is being deleted.
- apiGroups: [""]
  resources: [namespaces]
  verbs: [get]
- apiGroups: [events.k8s.io]
  resources: [events]
  verbs: [create]
{{- end }}

{{- define "klamm.rules.zones" -}}
- apiGroups: [""]
  resources: [nodes]
  verbs: [list]
{{- end }}

{{- define "klamm.rules.election" -}}
# Kubernetes cannot limit create to a name.
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [{{ include "klamm.name" . }}]
  verbs: [get, patch]
{{- end }}
