// A webhook or a policy picks the status code of its denial, so only the API server's wording tells one apart.

const WEBHOOK_DENIAL = /^admission webhook "[^"]*" denied the request/;
const POLICY_DENIAL =
  / is forbidden: (ValidatingAdmissionPolicy|policy) '[^']*'( with binding '[^']*')? denied request/;

export function isAdmissionDenial(message = ''): boolean {
  return WEBHOOK_DENIAL.test(message) || POLICY_DENIAL.test(message);
}

/** The name of the webhook that the API server could not call. */
export function failedWebhook(message = ''): string | undefined {
  return /failed calling webhook "([^"]+)"/.exec(message)?.[1];
}
