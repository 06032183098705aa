import { connect, type DetailedPeerCertificate } from 'node:tls';
import { Failure, systemCode } from '../common/failure.ts';
import { type Certificate, parseDer } from '../pki/certificate.ts';
import { type Address, formatHostPort, isAddress } from '../pki/hosts.ts';

/** The chain that a server presents. It is not verified here: that it may not verify is the reason for asking. */
export function probe(address: Address, serverName: string | undefined, timeout: number): Promise<Certificate[]> {
  return new Promise((resolve, reject) => {
    const servername = serverName && !isAddress(serverName) ? serverName : '';
    const socket = connect({ ...address, servername, rejectUnauthorized: false });
    const timer = setTimeout(() => fail('no answer'), timeout);
    const finish = (): void => {
      clearTimeout(timer);
      socket.destroy();
    };
    const fail = (why: string): void => {
      finish();
      const remedy = 'From outside the cluster, reach the server through "kubectl port-forward".';
      reject(new Failure('connection', `No TLS handshake with ${formatHostPort(address)} (${why}).`, remedy));
    };
    socket.on('error', (error) => fail(systemCode(error)));
    socket.on('secureConnect', () => {
      const links = new Set<DetailedPeerCertificate>();
      for (let link = socket.getPeerCertificate(true); link?.raw && !links.has(link); link = link.issuerCertificate)
        links.add(link);
      finish();
      resolve([...links].flatMap(({ raw }) => parseDer(raw) ?? []));
    });
  });
}
