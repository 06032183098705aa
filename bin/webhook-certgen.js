#!/usr/bin/env node
// This folder and the bundle are CommonJS, which Node starts sooner than ES modules.
require('../dist/webhook-certgen.cjs').main(process.argv.slice(2));
