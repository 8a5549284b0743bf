import { existsSync } from 'node:fs'
import * as v from 'valibot'
import type { BaselineRun, History } from '../result/baseline-run.ts'
import type { MetricName } from '../result/metrics/metrics.ts'
import { HISTORY_LENGTH } from '../verdict/baselines/history.ts'
import { withFileLock } from './files/shared-file.ts'
import { type Format, parseVersioned, readVersioned } from './files/versioned.ts'
import { writeJson } from './files/write-json.ts'
import { amount, maybeNumber, maybeText, number, openName } from './schemas.ts'

type BaselineKey = Omit<History, 'runs'>

/** In a file, `runs` has only the latest runs, as earlier releases expect. `start` has the first ones that left it. */
type StoredHistory = History & { start?: BaselineRun[] }

const numbers = v.record(openName<MetricName>(), amount)

const profile = v.looseObject({
  steps: v.array(
    v.looseObject({
      ...v.entriesFromList(['step', 'key'], v.string()),
      hashes: v.optional(v.string()),
      ...v.entriesFromList(['streamed', 'awaited'], v.boolean()),
      ...v.entriesFromList(['startMs', 'endMs', 'ms', 'gapMs'], number),
      ...v.entriesFromList(
        ['firstOutputMs', 'calls', 'promptTokens', 'cachedTokens', 'outputTokens', 'costUsd'],
        maybeNumber,
      ),
    }),
  ),
  tailMs: number,
  holdMs: maybeNumber,
})

const runs = v.array(
  v.looseObject({
    measuredAt: maybeText,
    commit: v.optional(v.string()),
    ...v.entriesFromList(['machineWait', 'otherLoad'], v.optional(v.pipe(amount, v.maxValue(1)))),
    conditions: v.record(v.string(), v.union([v.string(), number, v.null()])),
    values: numbers,
    highest: numbers,
    unit: v.optional(v.picklist(['call', 'run']), 'call'),
    perCall: v.optional(v.looseObject({ values: numbers, highest: numbers })),
    profile: v.optional(profile),
  }),
)

export const historySchema = v.looseObject({
  ...v.entriesFromList(['name', 'machine', 'source'], v.string()),
  start: v.optional(runs),
  runs,
})

const format: Format<{ histories: StoredHistory[] }> = {
  noun: 'baseline',
  version: 2,
  // Version 1 computed every figure per call, which is the default of `unit`, so nothing needs converting.
  migrations: { 1: (baseline) => baseline },
  remedy: 'Restore it from version control, or delete it to start a new history.',
  schema: v.looseObject({ kind: v.literal('baseline'), histories: v.array(historySchema) }),
}

const idOf = ({ name, machine, source }: BaselineKey) => JSON.stringify([name, machine, source])

const readBaseline = (path: string) => (existsSync(path) ? readVersioned(format, path) : { histories: [] })

const joinRuns = ({ start = [], runs, ...key }: StoredHistory): History => ({ ...key, runs: [...start, ...runs] })

export const readHistories = (path: string): History[] => readBaseline(path).histories.map(joinRuns)

export const parseHistories = (value: unknown, name: string): History[] =>
  parseVersioned(format, value, name).histories.map(joinRuns)

export const findHistory = (histories: History[], key: BaselineKey): History | undefined =>
  histories.find((history) => idOf(history) === idOf(key))

/** Updates one history. The file is read under the lock, so that other writers' changes are kept. */
export const updateHistory = (
  path: string,
  key: BaselineKey,
  change: (runs: BaselineRun[]) => BaselineRun[],
): Promise<void> =>
  withFileLock(path, () => {
    const file = readBaseline(path)
    const old = findHistory(file.histories, key)
    const others = file.histories.filter((history) => history !== old)
    const all = change(old ? joinRuns(old).runs : [])
    const start = all.length > HISTORY_LENGTH ? all.slice(0, -HISTORY_LENGTH) : undefined
    const histories = [...others, { ...old, ...key, start, runs: all.slice(-HISTORY_LENGTH) }]
    histories.sort((a, b) => (idOf(a) < idOf(b) ? -1 : 1))
    writeJson(path, { formatVersion: format.version, kind: 'baseline', ...file, histories })
  })
