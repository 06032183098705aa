import { createReadStream } from 'node:fs';
import { type Manifests, readManifests } from '../backends/files/manifest-store.ts';
import { decodeText } from '../backends/files/yaml/source.ts';
import { Failure } from '../common/failure.ts';
import { unreadableFile } from '../common/files.ts';
import type { Log } from '../common/log.ts';

const LARGEST_INPUT = 64 * 1024 * 1024;

/** The files of -f, of which "-" is stdin. */
export async function openManifests(paths: string[], namespace: string, log: Log): Promise<Manifests> {
  const files: { name: string; text: string }[] = [];
  let size = 0;
  for (const path of paths) {
    const name = path === '-' ? 'stdin' : path;
    const chunks: Buffer[] = [];
    log.progress(`Reading ${name}`);
    try {
      // Counted as it comes, since a pipe has no size to ask for.
      for await (const chunk of path === '-' ? process.stdin : createReadStream(path)) {
        size += chunk.length;
        if (size > LARGEST_INPUT) break;
        chunks.push(chunk);
      }
    } catch (error) {
      throw unreadableFile(name, error);
    }
    if (size > LARGEST_INPUT)
      throw new Failure('input', `With ${name}, the input is over 64 MiB.`, 'Pass only the Secret and its targets.');
    files.push({ name, text: decodeText(Buffer.concat(chunks.splice(0))) });
  }
  // In a pipeline, that is a failed `helm template`, and a lone Secret would hide it.
  if (paths.includes('-') && size === 0)
    throw new Failure('input', 'Nothing came on stdin.', 'Check the command before the pipe.');
  return readManifests(files, namespace, log);
}
