// Writes metrics in Prometheus' text format.

import { escapeControls } from './text.ts';

export type Labels = Record<string, string | undefined>;
export type Sample = [labels: Labels, value: number];

export function gauge(suffix: string, help: string, samples: Sample[]): string[] {
  return metricLines('gauge', suffix, help, samples);
}

export function counter(suffix: string, help: string, samples: Sample[]): string[] {
  return metricLines('counter', suffix, help, samples);
}

function metricLines(type: string, suffix: string, help: string, samples: Sample[]): string[] {
  const name = `webhook_certgen_${suffix}`;
  const lines = samples.map(([labels, value]) => `${name}${formatLabels(labels)} ${value}`);
  return [`# HELP ${name} ${help}`, `# TYPE ${name} ${type}`, ...lines];
}

function formatLabels(labels: Labels): string {
  const pairs = Object.entries(labels).map(
    ([name, value = '']) => `${name}="${escapeControls(value).replace(/["\\]/g, '\\$&')}"`,
  );
  return pairs.length > 0 ? `{${pairs.join(',')}}` : '';
}
