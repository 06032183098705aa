{{- /*
The one template that a chart includes: RBAC, a Job that runs "ensure", and with a schedule a CronJob.

None is a hook. So the Job runs while Helm waits for the pods that need its Secret, and an uninstall deletes them all.
Each object is built as data and printed by toYaml, so that no value can be read as YAML.
*/}}
{{- define "webhook-certgen.objects" -}}
  {{- $settings := include "webhook-certgen.settings" . | fromJson -}}
  {{- $release := .context.Release -}}
  {{- $name := include "webhook-certgen.name" $settings.secretName -}}
  {{- $labels := dict "app.kubernetes.io/name" "webhook-certgen" -}}
  {{- $metadata := dict "name" $name "namespace" $release.Namespace "labels" $labels -}}
  {{- $input := dict "settings" $settings "metadata" $metadata -}}
  {{- $objects := include "webhook-certgen.rbac" $input | fromJsonArray -}}
  {{- $spec := include "webhook-certgen.jobSpec" $input | fromJson -}}

  {{- /* A finished Job does not run again, so each release has a new one. Under Argo CD the revision is always 1. */ -}}
  {{- $hash := list $spec $release.Revision .context.Chart.Version | toJson | sha256sum | trunc 8 -}}
  {{- $jobMetadata := set (deepCopy $metadata) "name" (printf "%s-%s" $name $hash) -}}
  {{- $objects = append $objects (dict "apiVersion" "batch/v1" "kind" "Job" "metadata" $jobMetadata "spec" $spec) -}}

  {{- with $settings.schedule -}}
    {{- $cron := dict "schedule" . "concurrencyPolicy" "Forbid" "jobTemplate" (dict "spec" $spec) -}}
    {{- $objects = append $objects (dict "apiVersion" "batch/v1" "kind" "CronJob" "metadata" $metadata "spec" $cron) -}}
  {{- end -}}

  {{- range $objects -}}
    {{- printf "\n---\n%s\n" (toYaml .) -}}
  {{- end -}}
{{- end -}}

{{- /* From the Secret's name alone. The ServiceAccount owns the Secret, so a new name would delete it. */}}
{{- define "webhook-certgen.name" -}}
  {{- $name := printf "%s-certgen" . -}}
  {{- if or (gt (len $name) 52) (contains "." $name) -}}
    {{- $name = printf "%s-%s" ($name | replace "." "-" | trunc 43) (toJson . | sha256sum | trunc 8) -}}
  {{- end -}}
  {{- $name -}}
{{- end -}}
