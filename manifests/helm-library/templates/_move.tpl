{{- /*
Returns a pre-upgrade hook and its RBAC as a JSON list, for the one upgrade in which a chart stops rendering its own
Secret and caBundle. Helm would delete both. The hook annotates the Secret so that Helm keeps it, and renews the
certificate. The renewal takes ownership of caBundle, and Helm does not delete a field that another manager owns.
*/}}
{{- define "webhook-certgen.move" -}}
  {{- $layout := dig "metadata" "annotations" "webhook-certgen/layout" "{}" .secret | fromJson -}}
  {{- $isHelmCertificate := not $layout.cert -}}
  {{- /*
  A rollback restores Helm's certificate but keeps the layout annotation. Only managedFields then shows who wrote the
  certificate.
  */ -}}
  {{- range .secret.metadata.managedFields -}}
    {{- $managedKeys := dig "fieldsV1" "f:data" dict . -}}
    {{- if and $layout.cert (ne .manager "kube-webhook-certgen") (hasKey $managedKeys (print "f:" (first $layout.cert))) -}}
      {{- $isHelmCertificate = true -}}
    {{- end -}}
  {{- end -}}

  {{- /* The hook gets only existing targets. Otherwise it would wait for one that the upgrade creates later. */ -}}
  {{- $settings := omit .settings "restart" "dropPreviousAfter" "forceDrop" "interval" -}}
  {{- $existingTargets := list -}}
  {{- range $kind := include "webhook-certgen.kinds" . | fromYamlArray -}}
    {{- $existingNames := list -}}
    {{- range get $settings $kind.setting | default list -}}
      {{- if lookup (print $kind.group "/v1") $kind.kind "" . }}{{ $existingNames = append $existingNames . }}{{ end -}}
    {{- end -}}
    {{- $_ := set $settings $kind.setting $existingNames -}}
    {{- $existingTargets = concat $existingTargets $existingNames -}}
  {{- end -}}

  {{- $objects := list -}}
  {{- if and $isHelmCertificate $existingTargets -}}
    {{- $hookAnnotations := dict "helm.sh/hook" "pre-upgrade" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" -}}
    {{- $metadata := set (deepCopy .metadata) "name" (include "webhook-certgen.name" (print $settings.secretName "-move")) -}}
    {{- $input := dict "settings" $settings "metadata" $metadata "owns" false "annotations" $hookAnnotations -}}
    {{- /* Helm's certificates allow client authentication. Keeping that would delay the renewal by five minutes. */ -}}
    {{- $_ := set $input "moreArgs" (list "--renew" "--client-auth=false" "--annotation=helm.sh/resource-policy=keep") -}}
    {{- range include "webhook-certgen.rbac" $input | fromJsonArray -}}
      {{- $_ := set .metadata "annotations" (set (deepCopy $hookAnnotations) "helm.sh/hook-weight" "-1") -}}
      {{- $objects = append $objects . -}}
    {{- end -}}
    {{- $objects = append $objects (include "webhook-certgen.jobObject" $input | fromJson) -}}
  {{- end -}}
  {{- toJson $objects -}}
{{- end -}}
