import { connect } from 'node:tls';
import { mapConcurrently } from '../common/collections.ts';
import { Failure, systemCode } from '../common/failure.ts';
import type { Log } from '../common/log.ts';
import { SECOND } from '../common/time.ts';
import type { Options } from '../options/flags.ts';
import { timeoutOf } from '../options/options.ts';
import { type Certificate, parseDer } from '../pki/certificate.ts';
import { type Address, formatHostPort, isAddress } from '../pki/hosts.ts';

/** From outside a cluster every pod's address may have to time out. */
const PROBES_AT_ONCE = 64;

export interface Destination {
  address: Address;
  /** The name that the API server asks for. */
  serverName: string | undefined;
}

/** The chain that a server presents, or why there was no handshake. */
export type Served = Certificate[] | Failure;

/** The chain is not verified here: that it may not verify is the reason for asking. */
export function probe({ address, serverName }: Destination, timeout: number): Promise<Served> {
  return new Promise((resolve) => {
    const servername = serverName && !isAddress(serverName) ? serverName : '';
    const socket = connect({ ...address, servername, ALPNProtocols: ['h2', 'http/1.1'], rejectUnauthorized: false });
    const timer = setTimeout(() => fail('no answer'), timeout);
    const finish = (served: Served): void => {
      clearTimeout(timer);
      socket.destroy();
      resolve(served);
    };
    const fail = (why: string): void =>
      finish(new Failure('connection', `No TLS handshake with ${formatHostPort(address)} (${why}).`));
    socket.on('error', (error) => fail(systemCode(error)));
    socket.on('secureConnect', () => {
      // In the order that the server sent them, whoever signed which.
      const chain: Certificate[] = [];
      for (let link = socket.getPeerX509Certificate(); link; link = link.issuerCertificate) {
        const certificate = parseDer(link.raw);
        if (certificate) chain.push(certificate);
      }
      if (chain.length > 0) finish(chain);
      else fail('no readable certificate');
    });
  });
}

export function destinationKey({ address, serverName }: Destination): string {
  return `${formatHostPort(address)} ${serverName}`;
}

/** Probes each destination once, and gives a way to look the answers up. */
export async function probeAll(
  log: Log,
  destinations: Destination[],
  timeout: number,
): Promise<(destination: Destination) => Served | undefined> {
  const distinct = [...new Map(destinations.map((destination) => [destinationKey(destination), destination]))];
  const ask = async ([key, destination]: [string, Destination]): Promise<[string, Served]> => [
    key,
    await probe(destination, timeout),
  ];
  const answers = new Map(await mapConcurrently(log, 'Probing servers', distinct, ask, PROBES_AT_ONCE));
  return (destination) => answers.get(destinationKey(destination));
}

export function probeTimeoutOf(options: Options): number {
  return Math.min(5 * SECOND, timeoutOf(options) / 4);
}
