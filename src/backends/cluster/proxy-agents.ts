// The libraries that proxy.ts loads on demand. They cannot be passed to import() directly, because they are CommonJS, and
// the build would then give them only a default export.

export { HttpProxyAgent } from 'http-proxy-agent';
export { HttpsProxyAgent } from 'https-proxy-agent';
export { SocksProxyAgent } from 'socks-proxy-agent';
