// Turns the user entry of a kubeconfig into credentials and impersonation headers.

import { existsSync } from 'node:fs';
import { readBytes } from '../../common/failure.ts';
import { fieldAt, type JsonObject, listAt, objectAt, stringAt } from '../../common/json.ts';
import { basicAuthHeader, type ClusterAccess, type Credentials, dataOrFile, type Environment } from './access.ts';
import { runExecPlugin } from './exec-plugin.ts';

/** Returns the user's credentials. The authentication methods have the same precedence as in client-go. */
export async function loadCredentials(
  access: ClusterAccess,
  env: Environment,
  signal: AbortSignal,
): Promise<Credentials> {
  const { user } = access;
  const certificate = { cert: dataOrFile(user, 'client-certificate'), key: dataOrFile(user, 'client-key') };
  const authorization = staticAuthorization(user);
  if (authorization) return { ...certificate, authorization };
  if (fieldAt(user, 'auth-provider')) {
    const { providerAuthorization } = await import('./auth-provider.ts');
    return { ...certificate, authorization: await providerAuthorization(access, env, signal) };
  }
  if (fieldAt(user, 'exec') && !certificate.cert) return runExecPlugin(access, env, signal);
  return certificate;
}

function staticAuthorization(user: JsonObject): string | undefined {
  const inline = stringAt(user, 'token');
  const file = stringAt(user, 'tokenFile');
  const token = file && (!inline || existsSync(file)) ? readBytes(file).toString() : inline;
  if (token) return `Bearer ${token.trim()}`;
  const username = stringAt(user, 'username');
  return username ? basicAuthHeader(username, stringAt(user, 'password') ?? '') : undefined;
}

export function impersonationHeaders(user: JsonObject): Record<string, string[]> {
  const extra = objectAt(user, 'as-user-extra');
  const headers: [string, unknown[]][] = [
    ['Impersonate-User', [user.as]],
    ['Impersonate-Uid', [user['as-uid']]],
    ['Impersonate-Group', listAt(user, 'as-groups')],
    ...Object.keys(extra).map((key): [string, unknown[]] => [
      `Impersonate-Extra-${encodeURIComponent(key)}`,
      listAt(extra, key),
    ]),
  ];
  // Node encodes header values as Latin-1, but the API server reads UTF-8.
  const encodeHeaderValue = (value: unknown): string => Buffer.from(String(value)).toString('latin1');
  const result: Record<string, string[]> = {};
  for (const [name, values] of headers) {
    const encoded = values.filter(Boolean).map(encodeHeaderValue);
    if (encoded.length > 0) result[name] = encoded;
  }
  return result;
}
