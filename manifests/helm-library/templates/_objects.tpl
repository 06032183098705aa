{{- /*
This is the template that every chart includes. It renders the RBAC, a Job that runs "ensure", and either a CronJob
for a schedule or a Deployment for an interval.

These objects are not Helm hooks. So the Job runs while Helm waits for the pods that need its Secret, and an uninstall
deletes all of them. Each object is built as data and printed with toYaml, so that no setting can inject YAML.
*/}}
{{- define "webhook-certgen.objects" -}}
  {{- $settings := include "webhook-certgen.settings" . | fromJson -}}
  {{- $release := .context.Release -}}
  {{- $name := include "webhook-certgen.name" $settings.secretName -}}
  {{- $labels := dict "app.kubernetes.io/name" "webhook-certgen" -}}
  {{- $metadata := dict "name" $name "namespace" $release.Namespace "labels" $labels -}}
  {{- $secret := dict -}}
  {{- if $settings.adopt }}{{ $secret = lookup "v1" "Secret" $release.Namespace $settings.secretName }}{{ end -}}
  {{- /*
  A rollback deletes the ServiceAccount, and Kubernetes then deletes what it owns. So the ServiceAccount must not own a
  Secret that an earlier version of the chart rendered. Helm does not record the release name on a hook, so any Secret
  that is a hook is assumed to come from this chart.
  */ -}}
  {{- $secretAnnotations := dig "metadata" "annotations" dict $secret -}}
  {{- $belongsToRelease := eq (get $secretAnnotations "meta.helm.sh/release-name") $release.Name -}}
  {{- $chartRenderedSecret := or $belongsToRelease (hasKey $secretAnnotations "helm.sh/hook") -}}
  {{- $input := dict "settings" $settings "metadata" $metadata "owns" (not $chartRenderedSecret) -}}
  {{- $objects := include "webhook-certgen.rbac" $input | fromJsonArray -}}
  {{- $jobTemplate := include "webhook-certgen.job" $input | fromJson -}}

  {{- /*
  A finished Job does not run again, so each release gets a Job with a new name. Under Argo CD the revision is always 1,
  so the Job is also an Argo CD hook, which runs on each sync. Argo CD leaves hooks out of its diff, so the
  ServiceAccount carries a hash of the Job, which makes the application out of sync when a setting changes.

  With an interval, Argo CD skips the Job. The hook would hold up the sync until every target exists, and a target may be
  in a later wave. The Deployment does the same work without waiting.
  */ -}}
  {{- $argoHookAnnotations := dict "argocd.argoproj.io/hook" "Sync" "argocd.argoproj.io/hook-delete-policy" "BeforeHookCreation,HookSucceeded" -}}
  {{- if $settings.interval }}{{ $argoHookAnnotations = dict "argocd.argoproj.io/hook" "Skip" }}{{ end -}}
  {{- $_ := set (first $objects).metadata "annotations" (dict "webhook-certgen/job" (toJson $jobTemplate | sha256sum | trunc 8)) -}}
  {{- $jobInput := set (deepCopy $input) "annotations" $argoHookAnnotations -}}
  {{- $_ = set $jobInput "revision" (list $release.Revision .context.Chart.Version) -}}
  {{- $objects = append $objects (include "webhook-certgen.jobObject" $jobInput | fromJson) -}}

  {{- with $settings.schedule -}}
    {{- if not $jobTemplate.metadata.annotations }}{{ $_ := unset $jobTemplate.metadata "annotations" }}{{ end -}}
    {{- if not $jobTemplate.metadata }}{{ $_ := unset $jobTemplate "metadata" }}{{ end -}}
    {{- $cronJobSpec := dict "schedule" . "concurrencyPolicy" "Forbid" "jobTemplate" $jobTemplate -}}
    {{- $objects = append $objects (dict "apiVersion" "batch/v1" "kind" "CronJob" "metadata" $metadata "spec" $cronJobSpec) -}}
  {{- end -}}
  {{- if $settings.interval -}}
    {{- $objects = append $objects (include "webhook-certgen.deployment" $input | fromJson) -}}
  {{- end -}}
  {{- if $chartRenderedSecret -}}
    {{- $objects = concat $objects (include "webhook-certgen.move" (set (deepCopy $input) "secret" $secret) | fromJsonArray) -}}
  {{- end -}}

  {{- range $objects -}}
    {{- printf "\n---\n%s\n" (toYaml .) -}}
  {{- end -}}
{{- end -}}

{{- /* Returns a Job that runs with a deploy. If it failed because of the old servers, it would block their replacement. */}}
{{- define "webhook-certgen.jobObject" -}}
  {{- $input := set (deepCopy .) "moreArgs" (append (.moreArgs | default list) "--probe=none") -}}
  {{- $job := include "webhook-certgen.job" $input | fromJson -}}
  {{- $metadata := deepCopy .metadata -}}
  {{- include "webhook-certgen.merge" (dict "into" $metadata "from" $job.metadata) -}}
  {{- $_ := set $metadata "name" (printf "%s-%s" $metadata.name (list $job.spec .revision | toJson | sha256sum | trunc 8)) -}}
  {{- dict "apiVersion" "batch/v1" "kind" "Job" "metadata" $metadata "spec" $job.spec | toJson -}}
{{- end -}}

{{- /*
Returns the ServiceAccount's name, which depends only on the Secret's name. The ServiceAccount owns the Secret, so
renaming the ServiceAccount would delete the Secret.
*/}}
{{- define "webhook-certgen.name" -}}
  {{- $name := printf "%s-certgen" . -}}
  {{- if or (gt (len $name) 52) (contains "." $name) -}}
    {{- $name = printf "%s-%s" ($name | replace "." "-" | trunc 43) (toJson . | sha256sum | trunc 8) -}}
  {{- end -}}
  {{- $name -}}
{{- end -}}
