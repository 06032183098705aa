{{ include "webhook-certgen.objects" (dict
  "context" $
  "secretName" "webhook-tls"
  "validating" (list .Release.Namespace)
  "values" .Values.certgen
) }}
