// Translates the positions in a stack trace from the bundle back to the source. A source map is read only when a trace
// is needed, because Node's --enable-source-maps would parse the maps on every start.

import { readFileSync } from 'node:fs';
import { sep } from 'node:path';

/** V8 prints a frame as "at [async] [new] NAME (FILE:LINE:COLUMN)", or without the name and the parentheses. */
const FILE_AND_POSITION = /^(.+):(\d+):(\d+)(\)?)$/;

/** Returns the frames of an error's stack, such as "planSecret (src/secret/plan.ts:40:3)", without its message. */
export function stackFrames(error: unknown): string[] {
  if (!(error instanceof Error)) return [];
  return rawFrames(error).map((frame) => {
    try {
      return translateFrame(frame);
    } catch {
      // A position in the bundle can still be looked up later, in the source maps of the same release.
      return frame;
    }
  });
}

function rawFrames({ stack = '', message }: Error): string[] {
  // The stack starts with the message, which can have lines that look like frames.
  const lines = stack.split('\n').slice(message.split('\n').length);
  return lines.flatMap((line) => /^ {4}at (.*)$/.exec(line)?.[1] ?? []);
}

function translateFrame(frame: string): string {
  // All files of the bundle are in one folder.
  const start = frame.indexOf(__dirname + sep);
  if (start < 0) return frame;
  const [, file, line, column, parenthesis] = FILE_AND_POSITION.exec(frame.slice(start)) ?? [];
  const { SourceMap } = process.getBuiltinModule('node:module');
  const sourceMap = new SourceMap(JSON.parse(readFileSync(`${file}.map`, 'utf8')));
  const origin = sourceMap.findOrigin(Number(line), Number(column));
  if (!('fileName' in origin)) return frame;
  const source = origin.fileName.replace(/^.*(?=node_modules\/)|^\.\.\//, '');
  return `${frame.slice(0, start)}${source}:${origin.lineNumber}:${origin.columnNumber}${parenthesis}`;
}
