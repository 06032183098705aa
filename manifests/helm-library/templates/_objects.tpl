{{- /*
The one template that a chart includes: RBAC, a Job that runs "ensure", and with a schedule a CronJob.

None is a hook of Helm's. So the Job runs while Helm waits for the pods that need its Secret, and an uninstall deletes them all.
Each object is built as data and printed by toYaml, so that no value can be read as YAML.
*/}}
{{- define "webhook-certgen.objects" -}}
  {{- $settings := include "webhook-certgen.settings" . | fromJson -}}
  {{- $release := .context.Release -}}
  {{- $name := include "webhook-certgen.name" $settings.secretName -}}
  {{- $labels := dict "app.kubernetes.io/name" "webhook-certgen" -}}
  {{- $metadata := dict "name" $name "namespace" $release.Namespace "labels" $labels -}}
  {{- $secret := dict -}}
  {{- if $settings.adopt }}{{ $secret = lookup "v1" "Secret" $release.Namespace $settings.secretName }}{{ end -}}
  {{- /* A rollback deletes the ServiceAccount, and must not take a Secret with it that the chart once rendered. */ -}}
  {{- $wasRendered := eq (dig "metadata" "annotations" "meta.helm.sh/release-name" "" $secret) $release.Name -}}
  {{- $input := dict "settings" $settings "metadata" $metadata "owns" (not $wasRendered) -}}
  {{- $objects := include "webhook-certgen.rbac" $input | fromJsonArray -}}
  {{- $template := include "webhook-certgen.job" $input | fromJson -}}

  {{- /*
  A finished Job does not run again, so each release has a new one. Under Argo CD the revision is always 1, so there it
  is a hook, which each sync runs. Argo CD compares no hooks, so the ServiceAccount shows it that a setting has changed.
  */ -}}
  {{- $sync := dict "argocd.argoproj.io/hook" "Sync" "argocd.argoproj.io/hook-delete-policy" "BeforeHookCreation,HookSucceeded" -}}
  {{- $_ := set (first $objects).metadata "annotations" (dict "webhook-certgen/job" (toJson $template | sha256sum | trunc 8)) -}}
  {{- $jobInput := set (deepCopy $input) "annotations" $sync -}}
  {{- $_ = set $jobInput "revision" (list $release.Revision .context.Chart.Version) -}}
  {{- $objects = append $objects (include "webhook-certgen.jobObject" $jobInput | fromJson) -}}

  {{- with $settings.schedule -}}
    {{- if not $template.metadata.annotations }}{{ $_ := unset $template.metadata "annotations" }}{{ end -}}
    {{- if not $template.metadata }}{{ $_ := unset $template "metadata" }}{{ end -}}
    {{- $cron := dict "schedule" . "concurrencyPolicy" "Forbid" "jobTemplate" $template -}}
    {{- $objects = append $objects (dict "apiVersion" "batch/v1" "kind" "CronJob" "metadata" $metadata "spec" $cron) -}}
  {{- end -}}
  {{- if $wasRendered -}}
    {{- $objects = concat $objects (include "webhook-certgen.move" (set (deepCopy $input) "secret" $secret) | fromJsonArray) -}}
  {{- end -}}

  {{- range $objects -}}
    {{- printf "\n---\n%s\n" (toYaml .) -}}
  {{- end -}}
{{- end -}}

{{- define "webhook-certgen.jobObject" -}}
  {{- $job := include "webhook-certgen.job" . | fromJson -}}
  {{- $metadata := deepCopy .metadata -}}
  {{- include "webhook-certgen.merge" (dict "into" $metadata "from" $job.metadata) -}}
  {{- $_ := set $metadata "name" (printf "%s-%s" $metadata.name (list $job.spec .revision | toJson | sha256sum | trunc 8)) -}}
  {{- dict "apiVersion" "batch/v1" "kind" "Job" "metadata" $metadata "spec" $job.spec | toJson -}}
{{- end -}}

{{- /* From the Secret's name alone. The ServiceAccount owns the Secret, so a new name would delete it. */}}
{{- define "webhook-certgen.name" -}}
  {{- $name := printf "%s-certgen" . -}}
  {{- if or (gt (len $name) 52) (contains "." $name) -}}
    {{- $name = printf "%s-%s" ($name | replace "." "-" | trunc 43) (toJson . | sha256sum | trunc 8) -}}
  {{- end -}}
  {{- $name -}}
{{- end -}}
