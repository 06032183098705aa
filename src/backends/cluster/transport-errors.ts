// Which faults of a connection pass, and what to say of each.
import { Failure, messageOf, systemCode } from '../../common/failure.ts';

const TRANSIENT_FAULTS: Record<string, string> = {
  ECONNREFUSED: 'the connection was refused',
  ECONNRESET: 'the connection was reset',
  ECONNABORTED: 'the connection was reset',
  EPIPE: 'the connection was reset',
  ETIMEDOUT: 'the connection timed out',
  EHOSTUNREACH: 'there is no route to it',
  ENETUNREACH: 'there is no route to it',
  EADDRNOTAVAIL: 'there is no route to it',
  EPERM: 'a network policy or firewall blocks it',
  ENOTFOUND: 'its name does not resolve',
  EAI_AGAIN: 'its name does not resolve',
};

export function explain(server: URL, error: unknown): Failure {
  const code = systemCode(error);
  const fault = TRANSIENT_FAULTS[code];
  if (fault)
    return new Failure(
      'unavailable',
      `Cannot reach ${server.origin}: ${fault}.`,
      'Check the address and any proxy, and that the server is up.',
    );
  if (code === 'ERR_INVALID_CHAR') {
    return new Failure(
      'input',
      'A token or an impersonated name holds a line break or a control character.',
      'Check the kubeconfig.',
    );
  }
  if (code.startsWith('HPE_') || code === 'EPROTO' || code.startsWith('ERR_SSL_')) {
    const remedy = 'Check the scheme and port of the server address, and the client certificate.';
    return new Failure('connection', `${server.origin} broke off the exchange (${code}).`, remedy);
  }
  return new Failure(
    'connection',
    `The TLS certificate of ${server.origin} cannot be verified: ${messageOf(error).trim().replace(/\.$/, '')}.`,
    'Check the certificate-authority of the kubeconfig, and that the certificate names this address.',
  );
}
