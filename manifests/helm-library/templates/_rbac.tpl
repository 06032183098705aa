{{- /*
Returns the ServiceAccount, roles and bindings as a JSON list. The permissions are the same as those that
"webhook-certgen manifests" prints.
*/}}
{{- define "webhook-certgen.rbac" -}}
  {{- $settings := .settings -}}
  {{- $metadata := .metadata -}}
  {{- $coreGroup := list "" -}}
  {{- $watch := ternary (list "watch") list (hasKey $settings "interval") -}}

  {{- /* RBAC cannot limit "create" by name. */ -}}
  {{- $rules := list
    (dict "apiGroups" $coreGroup "resources" (list "secrets") "resourceNames" (list $settings.secretName) "verbs" (concat (list "get" "update") $watch))
    (dict "apiGroups" $coreGroup "resources" (list "secrets") "verbs" (list "create")) -}}
  {{- range $kind := list "deployment" "statefulset" "daemonset" -}}
    {{- $names := list -}}
    {{- range $settings.restart -}}
      {{- if eq (dir .) $kind }}{{ $names = append $names (base .) }}{{ end -}}
    {{- end -}}
    {{- with uniq $names -}}
      {{- $rules = append $rules (dict "apiGroups" (list "apps") "resources" (list (print $kind "s")) "resourceNames" . "verbs" (list "get" "patch")) -}}
    {{- end -}}
  {{- end -}}
  {{- $rules = append $rules (dict "apiGroups" $coreGroup "resources" (list "serviceaccounts") "resourceNames" (list $metadata.name) "verbs" (list "get")) -}}
  {{- /* The Job lists the Service's endpoints to probe each pod. */ -}}
  {{- $rules = append $rules (dict "apiGroups" $coreGroup "resources" (list "services") "verbs" (list "list")) -}}
  {{- $rules = append $rules (dict "apiGroups" (list "discovery.k8s.io") "resources" (list "endpointslices") "verbs" (list "list")) -}}
  {{- /* The Job does not adopt a Secret while its cert-manager Certificate exists. */ -}}
  {{- if $settings.adopt -}}
    {{- $rules = append $rules (dict "apiGroups" (list "cert-manager.io") "resources" (list "certificates") "verbs" (list "get")) -}}
  {{- end -}}
  {{- if $settings.interval -}}
    {{- $rules = append $rules (dict "apiGroups" $coreGroup "resources" (list "events") "verbs" (list "create" "patch")) -}}
  {{- end -}}

  {{- $clusterRules := list -}}
  {{- range $kind := include "webhook-certgen.kinds" . | fromYamlArray -}}
    {{- with get $settings $kind.setting -}}
      {{- $clusterRules = append $clusterRules (dict "apiGroups" (list $kind.group) "resources" (list (print (lower $kind.kind) "s")) "resourceNames" (uniq .) "verbs" (list "get" "update")) -}}
    {{- end -}}
  {{- end -}}
  {{- /* The Job looks for targets that use its Secret, but that the settings do not name. */ -}}
  {{- range include "webhook-certgen.kinds" . | fromYamlArray -}}
    {{- $verbs := concat (list "list") (ternary $watch list (not (empty (get $settings .setting)))) -}}
    {{- $clusterRules = append $clusterRules (dict "apiGroups" (list .group) "resources" (list (print (lower .kind) "s")) "verbs" $verbs) -}}
  {{- end -}}

  {{- /* The ClusterRole's name ends in the namespace, because two namespaces may have a Secret of this name. */ -}}
  {{- $clusterMetadata := dict "name" (printf "%s.%s" $metadata.name $metadata.namespace) "labels" $metadata.labels -}}
  {{- $subjects := list (dict "kind" "ServiceAccount" "name" $metadata.name "namespace" $metadata.namespace) -}}
  {{- $objects := list (dict "apiVersion" "v1" "kind" "ServiceAccount" "metadata" $metadata "automountServiceAccountToken" false) -}}

  {{- /* A CA in another namespace needs a Role there, with the same unique name as the ClusterRole. */ -}}
  {{- $caRoles := list -}}
  {{- if ne ($settings.caSecret | default "none") "none" -}}
    {{- $caRule := dict "apiGroups" $coreGroup "resources" (list "secrets") "resourceNames" (list (base $settings.caSecret)) "verbs" (list "get") -}}
    {{- if has (dir $settings.caSecret) (list "." $metadata.namespace) -}}
      {{- $rules = append $rules $caRule -}}
    {{- else -}}
      {{- $caMetadata := set (deepCopy $clusterMetadata) "namespace" (dir $settings.caSecret) -}}
      {{- $caRoles = list (dict "kind" "Role" "metadata" $caMetadata "rules" (list $caRule)) -}}
    {{- end -}}
  {{- end -}}

  {{- range concat
    (list (dict "kind" "Role" "metadata" $metadata "rules" $rules))
    $caRoles
    (list (dict "kind" "ClusterRole" "metadata" $clusterMetadata "rules" $clusterRules)) -}}
    {{- $roleRef := dict "apiGroup" "rbac.authorization.k8s.io" "kind" .kind "name" .metadata.name -}}
    {{- $binding := dict "kind" (print .kind "Binding") "metadata" .metadata "roleRef" $roleRef "subjects" $subjects -}}
    {{- range list . $binding -}}
      {{- $objects = append $objects (set . "apiVersion" "rbac.authorization.k8s.io/v1") -}}
    {{- end -}}
  {{- end -}}
  {{- toJson $objects -}}
{{- end -}}

{{- define "webhook-certgen.kinds" -}}
- { setting: validating, group: admissionregistration.k8s.io, kind: ValidatingWebhookConfiguration }
- { setting: mutating, group: admissionregistration.k8s.io, kind: MutatingWebhookConfiguration }
- { setting: apiServices, group: apiregistration.k8s.io, kind: APIService }
- { setting: crds, group: apiextensions.k8s.io, kind: CustomResourceDefinition }
{{- end -}}
