#!/usr/bin/env node
require('./bundle.js').load().main(process.argv.slice(2));
