{{- /*
Returns a match condition for a chart's fail-closed webhook on Pods, as JSON. The condition exempts the pods of webhook-certgen,
and those of the ServiceAccounts in "serviceAccounts". It has the same expression as the one that "manifests -f" adds.
*/}}
{{- define "webhook-certgen.matchCondition" -}}
  {{- if not (and (kindIs "map" .) (kindIs "map" .context) (kindIs "string" .secretName) (kindIs "slice" (.serviceAccounts | default list))) -}}
    {{- fail `webhook-certgen: the match condition needs a dict such as (dict "context" $ "secretName" "app-tls" "serviceAccounts" (list "app")).` -}}
  {{- end -}}
  {{- $ownNames := list (include "webhook-certgen.name" .secretName) (include "webhook-certgen.name" (print .secretName "-move")) -}}
  {{- $accounts := list -}}
  {{- range concat $ownNames (.serviceAccounts | default list) -}}
    {{- $accounts = append $accounts (print $.context.Release.Namespace "/" .) -}}
  {{- end -}}
  {{- $terms := list
    `request.kind.group == ""`
    `request.kind.kind == "Pod"`
    `request.operation in ["CREATE", "UPDATE"]`
    `has(object.spec.serviceAccountName)`
    (print `request.namespace + "/" + object.spec.serviceAccountName in ` (toJson $accounts)) -}}
  {{- dict "name" "exempt-webhook-certgen-pods" "expression" (printf "!(%s)" (join " && " $terms)) | toRawJson -}}
{{- end -}}
