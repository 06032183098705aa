// Watches the metadata of the objects of one kind, or of one object.

import { StringDecoder } from 'node:string_decoder';
import { Failure } from '../../common/failure.ts';
import { parseJson, stringAt } from '../../common/json.ts';
import { SECOND } from '../../common/time.ts';
import type { ObjectRef } from '../../kube/objects.ts';
import { apiFailure } from './api-errors.ts';
import { acceptHeader, pathOf } from './api-store.ts';
import type { Connection } from './connection.ts';

/** The API server ends each watch after this time, so a connection that stays silent for longer has been lost. */
const WATCH_SECONDS = 60;
export const WATCH_SILENCE_LIMIT = (WATCH_SECONDS + 5) * SECOND;

export interface WatchEvent {
  /** One of ADDED, MODIFIED and DELETED. */
  type: string;
  name: string;
  resourceVersion: string;
}

export interface WatchHandlers {
  onOpen(): void;
  onEvent(event: WatchEvent): void;
}

/** Resolves when the API server ends the watch. A `ref` with an empty name stands for every object of its kind. */
export async function watchMetadata(
  connection: Connection,
  ref: ObjectRef,
  { onOpen, onEvent }: WatchHandlers,
): Promise<void> {
  const query = new URLSearchParams({
    watch: 'true',
    timeoutSeconds: String(WATCH_SECONDS),
    resourceVersion: await startVersion(connection, ref),
    // A rule with resourceNames allows a watch only if it has this selector.
    ...(ref.name && { fieldSelector: `metadata.name=${ref.name.replace(/[\\,=]/g, '\\$&')}` }),
  });
  const decoder = new StringDecoder();
  let partialLine = '';
  let errorReason: string | undefined;
  const onChunk = (chunk: Buffer): void => {
    const lines = (partialLine + decoder.write(chunk)).split('\n');
    partialLine = lines.pop() ?? '';
    for (const event of lines.map((line) => parseJson(line))) {
      const type = stringAt(event, 'type') ?? '';
      const name = stringAt(event, 'object', 'metadata', 'name') ?? '';
      const version = stringAt(event, 'object', 'metadata', 'resourceVersion');
      if (type === 'ERROR') errorReason = stringAt(event, 'object', 'reason') ?? 'no reason';
      else if (version) onEvent({ type, name, resourceVersion: version });
    }
  };

  const request = { verb: 'watch', ref, metadataOnly: true } as const;
  const response = await connection.send({
    method: 'GET',
    path: `${pathOf(request)}?${query}`,
    headers: { Accept: acceptHeader(request) },
    stream: { onOpen, onChunk },
  });
  if (response.status !== 200) throw apiFailure(request, response, parseJson(response.body.toString()), connection);
  if (errorReason) throw new Failure('unavailable', `The API server ended the watch (${errorReason}).`);
}

/**
 * A watch of one object starts with that object's current state, which the version 0 requests. A kind may have thousands
 * of objects, so its watch starts from the version of a short list instead. No watch resumes an earlier one, because
 * that would need bookmarks, and Kubernetes 1.34 rejects those together with the version 0 on an older etcd.
 */
async function startVersion(connection: Connection, ref: ObjectRef): Promise<string> {
  if (ref.name) return '0';
  const request = { verb: 'list', ref, metadataOnly: true } as const;
  const headers = { Accept: acceptHeader(request) };
  const response = await connection.send({ method: 'GET', path: `${pathOf(request)}?limit=1`, headers });
  const list = parseJson(response.body.toString());
  if (response.status !== 200) throw apiFailure(request, response, list, connection);
  return stringAt(list, 'metadata', 'resourceVersion') ?? '0';
}
