{{- /*
This is the schema of the settings. "kind" is the Go kind of the value, "form" is a regular expression for the string or
for each item of the list, and "expected" describes a valid value in error messages.
*/}}
{{- define "webhook-certgen.schema" -}}
{{- $namePattern := `[a-z0-9]([a-z0-9-]*[a-z0-9])?(\.[a-z0-9]([a-z0-9-]*[a-z0-9])?)*` -}}
{{- $durationPattern := `(([0-9]+\.?[0-9]*|\.[0-9]+)(ms|s|m|h|d|y))+` -}}
secretName: { kind: string, form: '{{ $namePattern }}', expected: a Kubernetes name }
secretType: { kind: string, form: '[\w./-]+', expected: a Secret type such as kubernetes.io/tls }
validating: { kind: slice, form: '{{ $namePattern }}', expected: a list of Kubernetes names }
mutating: { kind: slice, form: '{{ $namePattern }}', expected: a list of Kubernetes names }
apiServices: { kind: slice, form: '{{ $namePattern }}', expected: a list of Kubernetes names }
crds: { kind: slice, form: '{{ $namePattern }}', expected: a list of Kubernetes names }
hosts: { kind: slice, form: '(\*\.)?[\w.-]+|[0-9a-fA-F.]*:[0-9a-fA-F.]*:[0-9a-fA-F.:]*', expected: a list of DNS names and IP addresses }
restart:
  kind: slice
  form: '(deployment|statefulset|daemonset)/{{ $namePattern }}'
  expected: a list of deployment/NAME, statefulset/NAME or daemonset/NAME
validity: { kind: string, form: '{{ $durationPattern }}', expected: a duration such as 90d }
caSecret: { kind: string, form: '([a-z0-9]([a-z0-9-]*[a-z0-9])?/)?{{ $namePattern }}', expected: 'NAME or NAMESPACE/NAME of a Secret, or none' }
dropPreviousAfter: { kind: string, form: '{{ $durationPattern }}', expected: a duration such as 7d }
interval: { kind: string, form: '[1-9][0-9]*[smhd]([0-9]+[smh])*', expected: 'a duration of at least one second, such as 10s' }
schedule:
  kind: string
  form: 'none|@(yearly|annually|monthly|weekly|daily|midnight|hourly|every \w+)|[\w*?,/-]+( +[\w*?,/-]+){4}'
  expected: a cron schedule such as "17 3 * * *" or @daily, or none
image: { kind: string, form: '[\w\[][\w.:/@\[\]-]*', expected: 'an image reference such as registry.example/webhook-certgen:1.0, or a map of strings with the key repository and the optional keys registry, tag, digest and pullPolicy' }
forceDrop: { kind: bool, expected: true or false }
adopt: { kind: bool, expected: true or false }
overrides: { kind: map, expected: 'a merge patch for a Job, such as {spec: {template: {spec: ...}}}' }
imagePullSecrets: { kind: slice, form: '{{ $namePattern }}', expected: a list of Secret names }
resources: { kind: map, expected: 'a map with requests or limits, such as {limits: {memory: 256Mi}}' }
tolerations: { kind: slice, expected: a list of maps }
nodeSelector: { kind: map, expected: a map of strings }
podLabels: { kind: map, expected: a map of strings }
{{- end -}}

{{- /*
Validates the settings and returns them as JSON. A setting that is passed directly to the include takes precedence over
the same setting in "values". An empty setting counts as unset.
*/}}
{{- define "webhook-certgen.settings" -}}
  {{- if not (and (kindIs "map" .) (kindIs "map" .context) .context.Release) -}}
    {{- fail `webhook-certgen: the include needs the chart's context. Pass it a dict such as (dict "context" $ "secretName" "app-tls" ...).` -}}
  {{- end -}}
  {{- if not (or (kindIs "map" .values) (kindIs "invalid" .values)) -}}
    {{- fail (printf "webhook-certgen: values must be a map. The value was %s." (toJson .values)) -}}
  {{- end -}}

  {{- $schema := include "webhook-certgen.schema" . | fromYaml -}}
  {{- $settings := dict -}}
  {{- /* Helm adds "global" to the values that are named after a dependency. */ -}}
  {{- range list (omit (.values | default dict) "global") (omit . "context" "values") -}}
    {{- /* The round trip through JSON gives every list the same Go type, whichever function created it. */ -}}
    {{- range $key, $value := toJson . | fromJson -}}
      {{- if not (hasKey $schema $key) -}}
        {{- fail (printf "webhook-certgen: %q is not a setting. The settings are %s." $key (keys $schema | sortAlpha | join ", ")) -}}
      {{- end -}}
      {{- if not (has (toJson $value) (list "null" `""` "[]" "{}")) -}}
        {{- $rule := get $schema $key -}}
        {{- if include "webhook-certgen.breaksRule" (dict "key" $key "value" $value "rule" $rule) -}}
          {{- fail (printf "webhook-certgen: %s must be %s. The value was %s." $key $rule.expected (toJson $value)) -}}
        {{- end -}}
        {{- $_ := set $settings $key $value -}}
      {{- end -}}
    {{- end -}}
  {{- end -}}

  {{- range list "secretName" "image" -}}
    {{- if not (hasKey $settings .) -}}
      {{- fail (printf "webhook-certgen: %s is required." .) -}}
    {{- end -}}
  {{- end -}}
  {{- if not (pick $settings "validating" "mutating" "apiServices" "crds") -}}
    {{- fail "webhook-certgen: no target was specified. List the objects that need the CA bundle in validating, mutating, apiServices or crds." -}}
  {{- end -}}
  {{- if has $settings.caSecret (list $settings.secretName (print .context.Release.Namespace "/" $settings.secretName)) -}}
    {{- fail "webhook-certgen: caSecret and secretName must be different Secrets." -}}
  {{- end -}}
  {{- if and $settings.forceDrop (not $settings.dropPreviousAfter) -}}
    {{- fail "webhook-certgen: forceDrop needs dropPreviousAfter." -}}
  {{- end -}}
  {{- if eq ($settings.schedule | default "") "none" -}}
    {{- $_ := unset $settings "schedule" -}}
  {{- else if not (or $settings.schedule $settings.interval) -}}
    {{- $days := include "webhook-certgen.days" ($settings.validity | default "100y") | float64 -}}
    {{- if lt $days 7.0 -}}
      {{- fail (printf "webhook-certgen: nothing would renew a certificate that is valid for %s. The default daily CronJob needs a validity of at least 7d, so set schedule or interval. If something else renews the certificate, set schedule to none." $settings.validity) -}}
    {{- end -}}
    {{- if or (lt $days 3650.0) (ne ($settings.caSecret | default "none") "none") }}{{ $_ := set $settings "schedule" "@daily" }}{{ end -}}
  {{- end -}}
  {{- if and $settings.interval $settings.schedule -}}
    {{- fail "webhook-certgen: interval and schedule cannot be used together. The Deployment that interval adds already renews the certificate, so remove schedule." -}}
  {{- end -}}
  {{- toJson $settings -}}
{{- end -}}

{{- /* Returns the number of days in a duration such as 2160h or 1y30d. */}}
{{- define "webhook-certgen.days" -}}
  {{- $secondsPerUnit := dict "ms" 0.001 "s" 1 "m" 60 "h" 3600 "d" 86400 "y" 31536000 -}}
  {{- $seconds := 0.0 -}}
  {{- range regexFindAll "[0-9.]+[a-z]+" . -1 -}}
    {{- $seconds = addf $seconds (mulf (regexFind "[0-9.]+" .) (get $secondsPerUnit (regexFind "[a-z]+" .))) -}}
  {{- end -}}
  {{- divf $seconds 86400 -}}
{{- end -}}

{{- /* Prints some text if the value breaks its rule in the schema, and nothing if it is valid. */}}
{{- define "webhook-certgen.breaksRule" -}}
  {{- if and (eq .key "image") (kindIs "map" .value) -}}
    {{- if or (not .value.repository) (omit .value "registry" "repository" "tag" "digest" "pullPolicy") }}wrong key{{ end -}}
    {{- if not (has (.value.pullPolicy | default "Always") (list "Always" "IfNotPresent" "Never")) }}wrong policy{{ end -}}
    {{- /* A tag such as 1.10 must be quoted, or it is the number 1.1. */ -}}
    {{- range .value }}{{ if not (has (kindOf .) (list "string" "invalid")) }}wrong item{{ end }}{{ end -}}
    {{- if not (regexMatch (printf "^(%s)$" .rule.form) (include "webhook-certgen.image" .value | fromJson).image) }}wrong form{{ end -}}
  {{- else if not (kindIs .rule.kind .value) -}}
    wrong type
  {{- else if eq .key "overrides" -}}
    {{- range .value }}{{ if not (kindIs "map" .) }}wrong item{{ end }}{{ end -}}
    {{- if omit .value "metadata" "spec" }}wrong key{{ end -}}
    {{- if and (kindIs "map" .value.metadata) (omit .value.metadata "labels" "annotations") }}wrong key{{ end -}}
    {{- if and (kindIs "map" .value.spec) (pick .value.spec "containers" "affinity" "securityContext" "priorityClassName" "tolerations" "nodeSelector") }}a pod's field{{ end -}}
  {{- else if .rule.form -}}
    {{- range ternary .value (list .value) (kindIs "slice" .value) -}}
      {{- $text := . -}}
      {{- /* Most charts list their pull secrets as maps with a name, as a pod spec does. */ -}}
      {{- if and (eq $.key "imagePullSecrets") (kindIs "map" .) }}{{ $text = .name }}{{ end -}}
      {{- if not (and (kindIs "string" $text) (regexMatch (printf "^(%s)$" $.rule.form) $text)) }}wrong form{{ end -}}
    {{- end -}}
  {{- else if eq .key "tolerations" -}}
    {{- range .value }}{{ if not (kindIs "map" .) }}wrong item{{ end }}{{ end -}}
  {{- else if eq .key "resources" -}}
    {{- if omit .value "requests" "limits" }}wrong key{{ end -}}
    {{- range .value }}{{ if not (kindIs "map" .) }}wrong item{{ end }}{{ end -}}
  {{- else if kindIs "map" .value -}}
    {{- range .value }}{{ if not (has (kindOf .) (list "string" "invalid")) }}wrong item{{ end }}{{ end -}}
  {{- end -}}
{{- end -}}
