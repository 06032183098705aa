import { writeFileSync } from 'node:fs';
import { Socket } from 'node:net';
import { Failure } from '../common/failure.ts';
import { describeSystemError } from '../common/system-error.ts';

/** Writes every byte, or fails with the cause. */
export async function writeStdout(text: string): Promise<void> {
  try {
    // Node's stream for a file ignores a short write. Only its stream can wait for a full pipe or terminal.
    if (process.stdout instanceof Socket) await writeToSocket(process.stdout, text);
    else writeFileSync(1, text);
  } catch (error) {
    throw new Failure(
      'input',
      `The output was cut short: ${describeSystemError(error)}.`,
      'Check what it is piped or written to.',
    );
  }
}

function writeToSocket(socket: Socket, text: string): Promise<void> {
  return new Promise((resolve, reject) => {
    // A failed write is also an event, which would be a stack trace without a listener.
    socket.once('error', reject);
    socket.write(text, (error) => {
      if (error) return reject(error);
      socket.off('error', reject);
      resolve();
    });
  });
}
