import { createHash } from 'node:crypto'
import { basename } from 'node:path'
import { readDataset } from '../datasets/dataset.ts'
import { readTrace } from '../datasets/trace.ts'
import type { CallSpec } from '../protocol/dialect.ts'
import { formatShort } from '../result/format.ts'
import type { Notice } from '../result/warnings/codes.ts'
import { fail } from '../support/errors.ts'
import { canonical, shortHash } from '../support/json.ts'
import { count, plain } from '../support/text.ts'
import type { Row, Rows } from '../workload/row.ts'
import { fromRows, type RowSource } from '../workload/row-source.ts'
import { type Length, makeSynthetic, type SyntheticOptions } from '../workload/synthetic.ts'
import { listInputs, type Plan } from './plan.ts'
import type { TraceOptions } from './workloads.ts'

const WARM_UP_CANDIDATES = 20

function hashRows(rows: readonly Row[]): string {
  const hash = createHash('sha256')
  for (const row of rows) hash.update(canonical(row))
  return hash.digest('hex').slice(0, 12)
}

/** Picks a short row for the warm-up, which must succeed and so must not overflow the context. */
function chooseWarmUpRow(rows: readonly Row[]): Row {
  const weigh = ({ prompt, messages, inputTokens }: Row) => inputTokens ?? canonical(prompt ?? messages).length
  return rows.slice(0, WARM_UP_CANDIDATES).reduce((least, row) => (weigh(row) < weigh(least) ? row : least))
}

function labelledRows(rows: readonly Row[], label: string, notices: Notice[] = []): RowSource {
  return { ...fromRows(rows), warmUpRow: chooseWarmUpRow(rows), label, hash: hashRows(rows), notices }
}

function fromFile(path: string, { rows, format, skipped, firstSkipped }: Rows, more = '', notices: Notice[] = []) {
  // The label is stored in recordings, so it must not include the directory.
  const name = plain(basename(path))
  const message = `${count(skipped, 'item')} of the file could not be sent. The first is ${firstSkipped?.replace(plain(path), () => name)}.`
  const skips: Notice[] = skipped > 0 ? [{ code: 'skipped-rows', message }] : []
  return labelledRows(rows, `${name} (${format}, ${count(rows.length, 'row')}${more})`, [...skips, ...notices])
}

async function openTrace(path: string, { speed = 1, maxInputTokens = Infinity, ...options }: TraceOptions) {
  const read = await readTrace(path, options)
  const cut = read.rows.filter(({ inputTokens = 0 }) => inputTokens > maxInputTokens).length
  for (const row of read.rows) {
    row.atMs = (row.atMs ?? 0) / speed
    row.inputTokens = Math.min(row.inputTokens ?? 0, maxInputTokens)
  }
  const message = `${cut} of the trace's ${count(read.rows.length, 'prompt')} were cut to ${count(maxInputTokens, 'token')}.`
  const pace = speed === 1 ? '' : `, at ${formatShort(speed)} times its speed`
  return fromFile(path, read, pace, cut > 0 ? [{ code: 'off-length', message }] : [])
}

/** Checks that either no row has a time, or all have times in ascending order. */
function openList(rows: readonly Row[]): RowSource {
  const begun = new Set<string | undefined>()
  const firsts = rows.filter(({ session }) => session === undefined || (!begun.has(session) && begun.add(session)))
  const untimed = firsts.find(({ atMs }) => atMs === undefined)
  if (untimed && rows.some(({ atMs }) => atMs !== undefined))
    fail(`"workload.${rows.indexOf(untimed)}" has no "atMs", and other rows have. Give one to all, or to none.`)
  const early = firsts.find(({ atMs = 0 }, i) => atMs < (firsts[i - 1]?.atMs ?? 0))
  if (early) fail(`"workload.${rows.indexOf(early)}" is due before the row above it. Sort the rows by "atMs".`)
  return labelledRows(rows, `a list of ${count(rows.length, 'row')}`)
}

const describeLength = (length: Length) =>
  typeof length === 'number' ? `${length}` : `${length.mean}${length.stdev ? ` ± ${length.stdev}` : ''}`

function openSynthetic(options: SyntheticOptions): RowSource {
  const { inputTokens, outputTokens, sharedPrefixTokens, turns = 1 } = options
  const facts = [
    `${describeLength(inputTokens)} tokens in`,
    sharedPrefixTokens && `${sharedPrefixTokens} of them shared`,
    outputTokens && `${describeLength(outputTokens)} out`,
    turns > 1 && `${turns} turns`,
  ]
  const label = `synthetic (${facts.filter(Boolean).join(', ')})`
  return { ...makeSynthetic(options), label, hash: shortHash(options) }
}

/** Opens a plan's workload. Any file is read here, before a server is called. */
export async function openWorkload(plan: Plan): Promise<RowSource> {
  const { workload } = plan
  const toRow = (input: CallSpec['input']): Row => (typeof input === 'string' ? { prompt: input } : { messages: input })
  if (!workload) return fromRows(listInputs(plan).map(toRow))
  if (Array.isArray(workload)) return openList(workload)
  if (workload.kind === 'synthetic') return openSynthetic(workload)
  if (workload.kind === 'trace') {
    const { kind, path, ...options } = workload
    return openTrace(path, options)
  }
  const { kind, path, ...options } = workload
  return fromFile(path, await readDataset(path, options))
}
