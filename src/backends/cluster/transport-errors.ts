// Turns network, TLS and proxy errors into Failures, and decides which of them are transient.

import { describeSystemError, errorCode, errorMessage, Failure } from '../../common/failure.ts';

const TRANSIENT_ERRORS: Record<string, string> = {
  ECONNREFUSED: 'the connection was refused',
  ECONNRESET: 'the connection was reset',
  ECONNABORTED: 'the connection was reset',
  EPIPE: 'the connection was reset',
  ETIMEDOUT: 'the connection timed out',
  EHOSTUNREACH: 'there is no route to the host',
  ENETUNREACH: 'there is no route to the host',
  EHOSTDOWN: 'there is no route to the host',
  ENETDOWN: 'there is no route to the host',
  EADDRNOTAVAIL: 'there is no route to the host',
  EPERM: 'a network policy or firewall blocks the connection',
  ENOTFOUND: 'the host name does not resolve',
  EAI_AGAIN: 'the host name does not resolve',
};

/** Matches Node's error codes for a chain that OpenSSL cannot verify, and for a hostname mismatch. */
const BAD_CERTIFICATE = /CERT|CRL|^UNABLE_TO_|^(INVALID_CA|INVALID_PURPOSE|PATH_LENGTH_EXCEEDED|UNSPECIFIED)$/;

/** This hint is added to timeouts, because a NetworkPolicy drops packets without any error. */
export const EGRESS_HINT =
  'If this command runs in a pod, check that your NetworkPolicies allow egress to the API server.';

/** A client sends no server name for an IP address, and a firewall that allows traffic by name then resets the connection. */
const FIREWALL_HINT =
  'A firewall may be rejecting the connection. Some firewalls allow the API server only by its DNS name, and not by its IP address. In that case, pass that name with --server.';

function hintFor(code: string): string {
  if (code === 'ETIMEDOUT') return EGRESS_HINT;
  return ['ECONNRESET', 'ECONNABORTED', 'EPIPE', 'ECONNREFUSED'].includes(code) ? FIREWALL_HINT : '';
}

/** Returns the Failure for a connection error. `peer` is how the message names the server or the proxy. */
export function connectionFailure(peer: string, error: unknown): Failure {
  const code = errorCode(error);
  const transientReason = TRANSIENT_ERRORS[code];
  if (transientReason)
    return new Failure(
      'unavailable',
      `Cannot reach ${peer}: ${transientReason}.`,
      `Check that the server is running, and that the address and any proxy settings are correct. ${hintFor(code)}`.trim(),
    );
  if (code === 'ERR_INVALID_CHAR') {
    return new Failure(
      'input',
      'A token or an impersonated name contains a line break or a control character.',
      'Check the kubeconfig.',
    );
  }
  if (code.startsWith('HPE_') || code === 'EPROTO' || code.startsWith('ERR_SSL_')) {
    const remedy = 'Check the scheme and port of the server address, and the client certificate.';
    return new Failure(
      'connection',
      `The connection to ${peer} failed with a TLS or HTTP protocol error (${code}).`,
      remedy,
    );
  }
  if (BAD_CERTIFICATE.test(code)) {
    return new Failure(
      'connection',
      `The TLS certificate of ${peer} cannot be verified: ${describeSystemError(error)}.`,
      "Check the CA in the kubeconfig's certificate-authority or in SSL_CERT_FILE. Also check that the certificate is valid for this address.",
    );
  }
  return new Failure(
    'connection',
    `Cannot reach ${peer}: ${describeSystemError(error)}.`,
    'Check the address. Also check the network and the resource limits of this machine or container.',
  );
}

/** Returns the Failure for a tunnel that a proxy did not open. `cause` is an error or the proxy's HTTP status. */
export function proxyFailure(proxy: URL, server: URL, cause: unknown): Failure {
  if (errorCode(cause)) return connectionFailure(`the proxy ${proxy.origin}`, cause);
  const reason = typeof cause === 'number' ? `it returned HTTP ${cause}` : errorMessage(cause);
  const isPermanent = typeof cause === 'number' ? cause < 500 && cause !== 429 : /auth/i.test(reason);
  return new Failure(
    isPermanent ? 'connection' : 'unavailable',
    `The proxy at ${proxy.host} did not open a connection to ${server.host}: ${reason}.`,
    'Check HTTPS_PROXY and NO_PROXY, or proxy-url in the kubeconfig.',
  );
}
