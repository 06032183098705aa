{{- /*
This is the Job spec that "webhook-certgen manifests" prints, but without the TTL, because a GitOps tool would recreate
a deleted Job.
*/}}
{{- define "webhook-certgen.jobDefaults" -}}
backoffLimit: 3
activeDeadlineSeconds: 840
template:
  metadata:
    labels: { app.kubernetes.io/name: webhook-certgen, sidecar.istio.io/inject: "false" }
    annotations: { linkerd.io/inject: disabled }
  spec:
    automountServiceAccountToken: true
    restartPolicy: Never
    nodeSelector: { kubernetes.io/os: linux }
    securityContext: { runAsNonRoot: true, seccompProfile: { type: RuntimeDefault } }
    containers:
      - name: ensure
        terminationMessagePolicy: FallbackToLogsOnError
        resources: { requests: { cpu: 100m, memory: 96Mi }, limits: { memory: 256Mi } }
        securityContext: { allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: { drop: [ALL] } }
{{- end -}}

{{- /* Returns the metadata and spec of a Job, or of the CronJob's job template, as JSON. */}}
{{- define "webhook-certgen.job" -}}
  {{- $settings := .settings -}}
  {{- $spec := include "webhook-certgen.jobDefaults" . | fromYaml -}}
  {{- include "webhook-certgen.merge" (dict "into" $spec.template.metadata.labels "from" $settings.podLabels) -}}

  {{- $podSpec := set $spec.template.spec "serviceAccountName" .metadata.name -}}
  {{- include "webhook-certgen.merge" (dict "into" $podSpec.nodeSelector "from" $settings.nodeSelector) -}}
  {{- with $settings.tolerations }}{{ $_ := set $podSpec "tolerations" . }}{{ end -}}
  {{- $pullSecrets := list -}}
  {{- range $settings.imagePullSecrets -}}
    {{- $pullSecrets = append $pullSecrets (ternary . (dict "name" .) (kindIs "map" .)) -}}
  {{- end -}}
  {{- with uniq $pullSecrets }}{{ $_ := set $podSpec "imagePullSecrets" . }}{{ end -}}

  {{- $container := first $podSpec.containers -}}
  {{- include "webhook-certgen.merge" (dict "into" $container "from" (include "webhook-certgen.image" $settings.image | fromJson)) -}}
  {{- include "webhook-certgen.merge" (dict "into" $container "from" .moreFields) -}}
  {{- $_ := set $container "args" (include "webhook-certgen.args" . | fromJsonArray) -}}
  {{- include "webhook-certgen.merge" (dict "into" $container.resources "from" $settings.resources) -}}

  {{- /* As with --overrides, the patch's first container is merged into the Job's own, and any others are added. */ -}}
  {{- $job := dict "metadata" (dict "annotations" (deepCopy (.annotations | default dict))) "spec" $spec -}}
  {{- $overrides := deepCopy ($settings.overrides | default dict) -}}
  {{- include "webhook-certgen.merge" (dict "into" $job "from" $overrides) -}}
  {{- with dig "spec" "template" "spec" "containers" list $overrides -}}
    {{- include "webhook-certgen.merge" (dict "into" $container "from" (first .)) -}}
    {{- $_ := set $podSpec "containers" (prepend (rest .) $container) -}}
  {{- end -}}
  {{- toJson $job -}}
{{- end -}}

{{- /* Returns the container's image and imagePullPolicy, as JSON. A digest takes precedence over a tag. */}}
{{- define "webhook-certgen.image" -}}
  {{- if kindIs "string" . -}}
    {{- dict "image" . | toJson -}}
  {{- else -}}
    {{- $image := list .registry .repository | compact | join "/" -}}
    {{- with .tag }}{{ $image = printf "%s:%s" $image . }}{{ end -}}
    {{- with .digest }}{{ $image = printf "%s@%s" $image . }}{{ end -}}
    {{- dict "image" $image "imagePullPolicy" (.pullPolicy | default nil) | toJson -}}
  {{- end -}}
{{- end -}}

{{- define "webhook-certgen.args" -}}
  {{- $settings := .settings -}}
  {{- $args := list "ensure" -}}
  {{- /*
  By default, a 100-year certificate is renewed about 33 years before it expires. Setting --renew-before explicitly
  also makes the Job replace a short-lived certificate after a rollback.
  */ -}}
  {{- $renewBefore := ternary "" "33y" (hasKey $settings "validity") -}}
  {{- range list
    (dict "flag" "namespace" "value" .metadata.namespace)
    (dict "flag" "secret-name" "value" $settings.secretName)
    (dict "flag" "validating-name" "value" $settings.validating)
    (dict "flag" "mutating-name" "value" $settings.mutating)
    (dict "flag" "apiservice-name" "value" $settings.apiServices)
    (dict "flag" "crds" "value" $settings.crds)
    (dict "flag" "host" "value" $settings.hosts)
    (dict "flag" "renew-before" "value" $renewBefore)
    (dict "flag" "validity" "value" ($settings.validity | default "100y"))
    (dict "flag" "ca-secret" "value" $settings.caSecret)
    (dict "flag" "owner" "value" (ternary (print "serviceaccount/" .metadata.name) "" .owns))
    (dict "flag" "adopt" "value" $settings.adopt)
    (dict "flag" "force" "value" $settings.forceDrop)
    (dict "flag" "drop-previous-after" "value" $settings.dropPreviousAfter)
    (dict "flag" "restart" "value" $settings.restart)
    (dict "flag" "secret-type" "value" $settings.secretType) -}}
    {{- $value := ternary "" (print "=" (join "," .value)) (kindIs "bool" .value) -}}
    {{- if .value }}{{ $args = append $args (print "--" .flag $value) }}{{ end -}}
  {{- end -}}
  {{- concat $args (.moreArgs | default list) | toJson -}}
{{- end -}}

{{- /*
Applies "from" to "into" as a JSON merge patch, in place, and prints nothing. Unlike with mergeOverwrite, a null value
removes the key.
*/}}
{{- define "webhook-certgen.merge" -}}
  {{- range $key, $value := .from -}}
    {{- if kindIs "invalid" $value -}}
      {{- $_ := unset $.into $key -}}
    {{- else if kindIs "map" $value -}}
      {{- if not (kindIs "map" (get $.into $key)) }}{{ $_ := set $.into $key dict }}{{ end -}}
      {{- include "webhook-certgen.merge" (dict "into" (get $.into $key) "from" $value) -}}
    {{- else -}}
      {{- $_ := set $.into $key $value -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
