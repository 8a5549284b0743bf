import type { Entry } from '../result/entry.ts'
import { CALL_METRICS, RUN_METRICS } from '../result/metrics/metrics.ts'
import { listParts } from '../result/subject.ts'
import type { Conditions } from '../result/types.ts'
import { plain } from '../support/text.ts'
import { entryTitle } from './sections.ts'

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

const OF_ROW = ['row', 'tag', 'turn', 'atMs', 'askedPromptTokens', 'askedOutputTokens'] as const

const OF_SAMPLE = [...CALL_METRICS, 'finishReason', 'cut', 'cold'] as const

/** What was not measured is an empty cell. Text that a spreadsheet would run as a formula gets an apostrophe first. */
function cell(value: unknown): string {
  if (typeof value !== 'string') return String(value ?? '')
  const text = plain(value).replace(/^(?=\s*[=+\-@])/, "'")
  return /[",;]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text
}

/** One row for each generating call, failed ones included, each with its conditions and its run's metrics. */
export function csvReport(entries: Entry[]): string {
  const ofCall = ['test', 'part', 'run', ...OF_SAMPLE, 'errorKind', 'error']
  const ofRun = ['step', 'startMs', ...RUN_METRICS, ...OF_ROW, 'workload', 'shard', 'memoryBytes', 'slots']
  const heading = [...ofCall, 'tokPerSecTimedBy', 'ttftTimedBy', ...CONDITIONS, ...ofRun]
  const rows = entries.flatMap((entry) => {
    const { subject } = entry
    if (!subject) return []
    return listParts(subject).flatMap(({ label, result: { samples, errors, runs, conditions } }) => {
      const before = [entryTitle(entry), label].map(cell).join()
      const { timedBy } = conditions
      const after = [timedBy.tokPerSec, timedBy.ttftMs, ...CONDITIONS.map((key) => conditions[key])].map(cell).join()
      const byNumber = new Map(runs.map((run) => [run.run, run]))
      const failed = runs.flatMap(({ timeline }) => timeline.filter(({ sampled, error }) => sampled && error))
      return [
        ...samples.map((sample) => ({
          run: sample.run,
          call: sample,
          inLoad: OF_ROW.map((key) => sample[key]),
          cells: [...OF_SAMPLE.map((key) => sample[key]), '', ''],
        })),
        ...errors.map(({ run, kind, message, row, tag, turn }, i) => ({
          run,
          call: failed[i],
          inLoad: [row, tag, turn, '', '', ''],
          cells: [...OF_SAMPLE.map(() => ''), kind, message],
        })),
      ]
        .sort((a, b) => a.run - b.run)
        .map(({ run, call, cells, inLoad }) => {
          const inApp = [call?.step, call?.startMs, ...RUN_METRICS.map((metric) => byNumber.get(run)?.[metric])]
          const last = [
            ...inApp,
            ...inLoad,
            conditions.workload,
            conditions.shard,
            conditions.memoryBytes,
            conditions.slots,
          ]
          return [before, run, cells.map(cell).join(), after, last.map(cell).join()].join()
        })
    })
  })
  return `${[heading.join(), ...rows].join('\n')}\n`
}
