// Installs the launchers in the image, as the Dockerfile's only RUN step. The base image may have no shell, and no
// /usr/bin/env with which to find Node.

const { mkdirSync, rmSync, symlinkSync, writeFileSync } = require('node:fs');

// Without this limit, V8 enlarges its young generation over the passes of --interval and collects it less and less often,
// so that the buffers of old responses pile up. bench/loop.ts passes the same option. A #! line can have only one.
const NODE_OPTION = '--max-semi-space-size=2';

const launcher = `#!${process.execPath} ${NODE_OPTION}\nrequire('${__dirname}/bin/webhook-certgen.js');\n`;
writeFileSync('/kube-webhook-certgen', launcher, { mode: 0o755 });
mkdirSync('/usr/local/bin', { recursive: true });
symlinkSync('/kube-webhook-certgen', '/usr/local/bin/webhook-certgen');
rmSync(__filename);
