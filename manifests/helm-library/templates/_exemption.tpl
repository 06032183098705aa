{{- /*
Returns a match condition for a chart's fail-closed webhook, as JSON. The condition exempts the pods and workloads of
webhook-certgen, and those of the ServiceAccounts in "serviceAccounts". It also exempts the scheduling of webhook-certgen's pods,
and their writes to Secrets. It combines the expressions that "manifests -f" adds.
*/}}
{{- define "webhook-certgen.matchCondition" -}}
  {{- if not (and (kindIs "map" .) (kindIs "map" .context) (kindIs "string" .secretName) (kindIs "slice" (.serviceAccounts | default list))) -}}
    {{- fail `webhook-certgen: the match condition needs a dict such as (dict "context" $ "secretName" "app-tls" "serviceAccounts" (list "app")).` -}}
  {{- end -}}
  {{- $namespace := .context.Release.Namespace -}}
  {{- $ownAccounts := list -}}
  {{- $users := list -}}
  {{- range list (include "webhook-certgen.name" .secretName) (include "webhook-certgen.name" (print .secretName "-move")) -}}
    {{- $ownAccounts = append $ownAccounts (print $namespace "/" .) -}}
    {{- $users = append $users (print "system:serviceaccount:" $namespace ":" .) -}}
  {{- end -}}
  {{- $accounts := $ownAccounts -}}
  {{- range .serviceAccounts }}{{ $accounts = append $accounts (print $namespace "/" .) }}{{ end -}}

  {{- $exempt := list
    (list "" "Binding" (printf `has(request.name) && %s.exists(account, (request.namespace + "/" + request.name).startsWith(account + "-"))` (toJson $ownAccounts)))
    (list "" "Secret" (print `request.userInfo.username in ` (toJson $users))) -}}
  {{- range list
    (list "" "Pod" "spec")
    (list "apps" "Deployment" "spec.template.spec")
    (list "apps" "ReplicaSet" "spec.template.spec")
    (list "batch" "Job" "spec.template.spec")
    (list "batch" "CronJob" "spec.jobTemplate.spec.template.spec") -}}
    {{- $account := printf "object.%s.serviceAccountName" (last .) -}}
    {{- $exempt = append $exempt (append (initial .) (printf `has(%s) && request.namespace + "/" + %s in %s` $account $account (toJson $accounts))) -}}
  {{- end -}}

  {{- $expressions := list -}}
  {{- range $exempt -}}
    {{- $expressions = append $expressions (printf `!(request.kind.group == %q && request.kind.kind == %q && request.operation in ["CREATE", "UPDATE"] && %s)` (index . 0) (index . 1) (index . 2)) -}}
  {{- end -}}
  {{- dict "name" "exempt-webhook-certgen" "expression" (join " && " $expressions) | toRawJson -}}
{{- end -}}
