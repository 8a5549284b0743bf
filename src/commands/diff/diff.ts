// Compares the call snapshots in the working tree with those at a merge base. It runs no test.

import { lstatSync } from 'node:fs'
import { join } from 'node:path'
import { isDeepStrictEqual } from 'node:util'
import type { RunSize, SnapshotDiff, TestDiff } from '../../report/diff.ts'
import type { CallSummary } from '../../result/call-summary.ts'
import type { Prices } from '../../result/metrics/cost.ts'
import { PRICE_LIST_DATE } from '../../result/metrics/price-list.ts'
import type { CallShape } from '../../result/shape.ts'
import { findMergeBase, listChangedFiles, readBlobs } from '../../revision/git.ts'
import { sum } from '../../stats/summary.ts'
import { listShapeChanges, totalBytes } from '../../steps/shape-changes.ts'
import { compareSummaries } from '../../steps/snapshot/compare.ts'
import { meanTotals, type PriceOf, pricesOrList } from '../../steps/snapshot/totals.ts'
import type { StepChange } from '../../steps/step-order.ts'
import { type CallSnapshot, isSummary, parseCallSnapshots } from '../../store/call-snapshot.ts'
import { MAX_FILE_BYTES, readBytes } from '../../store/files/text-file.ts'
import { decodeText } from '../../support/decode-text.ts'
import { count, plain } from '../../support/text.ts'
import { type EntryPair, type FiledEntry, pairEntries } from './pair-entries.ts'

interface DiffOptions {
  prices?: Prices
  perMonth?: number
  failAbove?: number
}

const DEFAULT_FOLDER = /(^|\/)__calls__\//

/** A file states its kind in its first lines. */
const HEAD_BYTES = 1024

/** A call snapshot may be anywhere, since the matcher takes a `file`. Other JSON files have no entries. */
function readEntries(path: string, bytes: Buffer | undefined, name: string): FiledEntry[] {
  if (!bytes) return []
  if (!DEFAULT_FOLDER.test(path) && !/"kind":\s*"call-snapshot"/.test(decodeText(bytes.subarray(0, HEAD_BYTES))))
    return []
  return parseCallSnapshots(decodeText(bytes), plain(name)).map((entry) => ({ path, entry }))
}

const countBytes = ({ steps }: CallShape) => sum(steps.map((step) => step.calls.median * totalBytes(step, 'median')))

const sizeOf = (entry: CallSnapshot, priceOf: PriceOf): RunSize =>
  isSummary(entry) ? meanTotals(entry, priceOf) : { bytes: countBytes(entry) }

/** The amounts by which growth is judged. Without prices, a cached token counts as a tenth of a fresh one. */
function listAmounts(size: RunSize, isPriced: boolean): number[] {
  if ('bytes' in size) return [size.bytes]
  return isPriced ? [size.costUsd ?? 0] : [size.promptTokens, size.promptTokens - 0.9 * size.cachedTokens]
}

function measureGrowth(before: RunSize, after: RunSize): number | null {
  if ('bytes' in before !== 'bytes' in after) return null
  const isPriced = [before, after].every((size) => 'costUsd' in size && size.costUsd)
  const [was, now] = [listAmounts(before, isPriced), listAmounts(after, isPriced)]
  // Rounding keeps a growth of exactly the limit from exceeding it.
  const changes = now.map((amount, i) => (amount === was[i] ? 0 : Number((amount / (was[i] ?? 0) - 1).toFixed(9))))
  return Math.max(...changes) || Math.min(...changes)
}

const remark = (text: string): StepChange => ({ step: 'the test', text, worse: false })

type Compared = { before: RunSize; after: RunSize; changes: StepChange[] }

function compareFormat2(was: CallSummary, now: CallSummary, priceOf: PriceOf): Compared {
  const { before, after, changes, added, removed } = compareSummaries(was, now, { tolerance: 0, minTokens: 0, priceOf })
  if (added.length + removed.length === 0) return { before, after, changes }
  const shared = now.inputs.length - added.length
  const inputs = `has ${count(added.length, 'input')} added and ${removed.length} removed`
  if (shared > 0)
    return { before, after, changes: [...changes, remark(`${inputs}; the figures are for the other ${shared}`)] }
  const unlike = remark(`${inputs}, so the two sides' figures are for different inputs`)
  return { before: meanTotals(was, priceOf), after: meanTotals(now, priceOf), changes: [unlike] }
}

function compareEntries(was: CallSnapshot, now: CallSnapshot, priceOf: PriceOf): Compared {
  if (isSummary(was) && isSummary(now)) return compareFormat2(was, now, priceOf)
  const changes =
    isSummary(was) || isSummary(now)
      ? [remark('changed its format, and bytes cannot be compared with tokens')]
      : listShapeChanges(was, now, 0)
  return { before: sizeOf(was, priceOf), after: sizeOf(now, priceOf), changes }
}

/** The test's file and name, as a reporter shows them. */
function nameTest({ path, entry }: FiledEntry): string {
  const file = DEFAULT_FOLDER.test(path) ? path.replace(DEFAULT_FOLDER, '$1').replace(/\.json$/, '') : path
  return `${file} > ${entry.name}${entry.server === 'real' ? ' (real server)' : ''}`
}

function diffTest({ before, after }: EntryPair, priceOf: PriceOf): Omit<TestDiff, 'isOverLimit'> | undefined {
  if (!before || !after) {
    const only = (before ?? after) as FiledEntry
    const size = sizeOf(only.entry, priceOf)
    return { test: nameTest(only), before: before ? size : null, after: after ? size : null, growth: null, changes: [] }
  }
  const [oldName, test] = [nameTest(before), nameTest(after)]
  if (oldName === test && isDeepStrictEqual(before.entry, after.entry)) return undefined
  const compared = compareEntries(before.entry, after.entry, priceOf)
  const growth = measureGrowth(compared.before, compared.after)
  const changes = [...compared.changes, ...(oldName === test ? [] : [remark(`was renamed from ${oldName}`)])]
  return growth === 0 && changes.length === 0 ? undefined : { ...compared, test, growth, changes }
}

/** Changed tests come first, by their growth, then the new ones and the removed ones. */
const rank = ({ before, after, growth, isOverLimit }: TestDiff) => [+isOverLimit, +!!after, +!!before, growth ?? 0]

function byImportance(a: TestDiff, b: TestDiff): number {
  const [first, second] = [rank(a), rank(b)]
  return second.map((value, i) => value - (first[i] ?? 0)).find(Boolean) ?? 0
}

export async function diffCallSnapshots(folder: string, ref: string, options: DiffOptions): Promise<SnapshotDiff> {
  const { prices, perMonth, failAbove } = options
  const { root, commit } = await findMergeBase(folder, ref, 'diff')
  const files = (await listChangedFiles(root, commit, 'diff')).filter(({ path }) => path.endsWith('.json'))
  const blobs = await readBlobs(
    root,
    files.flatMap(({ blob }) => blob ?? []),
    'diff',
  )
  const base = files.flatMap(({ path, blob }) => readEntries(path, blobs.get(blob ?? ''), `${path} at ${ref}`))
  const head = files.flatMap(({ path }) => {
    const isFile = lstatSync(join(root, path), { throwIfNoEntry: false })?.isFile()
    return isFile ? readEntries(path, readBytes(join(root, path), MAX_FILE_BYTES), path) : []
  })

  const priceOf = pricesOrList(prices)
  const tests = pairEntries(base, head).flatMap((pair) => {
    const test = diffTest(pair, priceOf)
    // A limit never passes on sides that cannot be compared. A new or removed test has nothing to compare.
    const isOverLimit =
      failAbove !== undefined && !!pair.before && !!pair.after && (test?.growth ?? Infinity) > failAbove
    return test ? { ...test, isOverLimit } : []
  })
  return {
    base: plain(`${ref} (${commit.slice(0, 7)})`),
    tests: tests.sort(byImportance),
    prices: `${prices && prices !== 'list' ? 'the given prices, or else ' : ''}list prices of ${PRICE_LIST_DATE}`,
    runsPerMonth: perMonth,
    limit: failAbove,
  }
}
