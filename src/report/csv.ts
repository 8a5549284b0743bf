import type { Entry } from '../result/entry.ts'
import { CALL_METRICS } from '../result/metrics.ts'
import { listParts } from '../result/subject.ts'
import type { Conditions } from '../result/types.ts'
import { plain } from '../support/text.ts'
import { entryTitle } from './tables.ts'

const CONDITIONS: (keyof Conditions)[] = [
  'provider',
  'model',
  'digest',
  'quantization',
  'contextLength',
  'gpuShare',
  'server',
  'serverVersion',
  'hardware',
  'mode',
  'concurrency',
  'rate',
  'temperature',
  'seed',
  'maxTokens',
  'promptCache',
  'task',
  'source',
  'measuredAt',
  'partial',
]

const OF_SAMPLE = [...CALL_METRICS, 'finishReason', 'cut', 'cold'] as const

/** What was not measured is an empty cell. Text that a spreadsheet would run as a formula gets an apostrophe first. */
function cell(value: unknown): string {
  if (typeof value !== 'string') return String(value ?? '')
  const text = plain(value).replace(/^(?=\s*[=+\-@])/, "'")
  return /[",;]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text
}

/** One row for each call, failed ones included, each with its conditions. */
export function csvReport(entries: Entry[]): string {
  const heading = [
    'test',
    'part',
    'run',
    ...OF_SAMPLE,
    'errorKind',
    'error',
    'tokPerSecTimedBy',
    'ttftTimedBy',
    ...CONDITIONS,
  ]
  const rows = entries.flatMap((entry) => {
    const { subject } = entry
    if (!subject) return []
    return listParts(subject).flatMap(({ label, result: { samples, errors, conditions } }) => {
      const before = [entryTitle(entry), label].map(cell).join()
      const after = [
        conditions.timedBy.tokPerSec,
        conditions.timedBy.ttftMs,
        ...CONDITIONS.map((key) => conditions[key]),
      ]
        .map(cell)
        .join()
      return [
        ...samples.map((sample) => ({ run: sample.run, cells: [...OF_SAMPLE.map((key) => sample[key]), '', ''] })),
        ...errors.map(({ run, kind, message }) => ({ run, cells: [...OF_SAMPLE.map(() => ''), kind, message] })),
      ]
        .sort((a, b) => a.run - b.run)
        .map(({ run, cells }) => `${before},${run},${cells.map(cell).join()},${after}`)
    })
  })
  return `${[heading.join(), ...rows].join('\n')}\n`
}
