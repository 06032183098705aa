{{- /*
For the upgrade in which a chart stops rendering its own Secret and caBundle, as a JSON list. Helm would delete both.
So a hook first has Helm keep the Secret, and renews: a field that another has changed is no longer Helm's to remove.
*/}}
{{- define "webhook-certgen.move" -}}
  {{- $layout := dig "metadata" "annotations" "webhook-certgen/layout" "{}" .secret | fromJson -}}
  {{- $isHelms := not $layout.cert -}}
  {{- /* A rollback writes Helm's certificate again, and leaves our annotation. */ -}}
  {{- range .secret.metadata.managedFields -}}
    {{- $keys := dig "fieldsV1" "f:data" dict . -}}
    {{- if and $layout.cert (ne .manager "kube-webhook-certgen") (hasKey $keys (print "f:" (first $layout.cert))) -}}
      {{- $isHelms = true -}}
    {{- end -}}
  {{- end -}}

  {{- /* The hook would wait for a target that comes only with this upgrade. */ -}}
  {{- $settings := omit .settings "restart" "dropPreviousAfter" -}}
  {{- $found := list -}}
  {{- range $kind := include "webhook-certgen.kinds" . | fromYamlArray -}}
    {{- $names := list -}}
    {{- range get $settings $kind.setting | default list -}}
      {{- if lookup (print $kind.group "/v1") $kind.kind "" . }}{{ $names = append $names . }}{{ end -}}
    {{- end -}}
    {{- $_ := set $settings $kind.setting $names -}}
    {{- $found = concat $found $names -}}
  {{- end -}}

  {{- $objects := list -}}
  {{- if and $isHelms $found -}}
    {{- $hook := dict "helm.sh/hook" "pre-upgrade" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" -}}
    {{- $metadata := set (deepCopy .metadata) "name" (include "webhook-certgen.name" (print $settings.secretName "-move")) -}}
    {{- $input := dict "settings" $settings "metadata" $metadata "owns" false "annotations" $hook -}}
    {{- /* Helm's certificates are for clients too, and such a one would stay staged for five minutes. */ -}}
    {{- $_ := set $input "moreArgs" (list "--renew" "--client-auth=false" "--annotation=helm.sh/resource-policy=keep") -}}
    {{- range include "webhook-certgen.rbac" $input | fromJsonArray -}}
      {{- $_ := set .metadata "annotations" (set (deepCopy $hook) "helm.sh/hook-weight" "-1") -}}
      {{- $objects = append $objects . -}}
    {{- end -}}
    {{- $objects = append $objects (include "webhook-certgen.jobObject" $input | fromJson) -}}
  {{- end -}}
  {{- toJson $objects -}}
{{- end -}}
