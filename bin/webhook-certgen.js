#!/usr/bin/env node
require('./bundle.js').load('./main.cjs').main(process.argv.slice(2));
