// Preloaded into every timed process. Not resourceUsage(), whose peak includes that of the process that forked it.
const { readFileSync, writeSync } = require('node:fs');

process.on('exit', () => {
  const [, peak] = /VmHWM:\s*(\d+)/.exec(readFileSync('/proc/self/status', 'utf8'));
  const { user, system } = process.cpuUsage();
  writeSync(3, `${peak} ${user + system}`);
});
