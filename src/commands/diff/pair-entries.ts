// Decides which call snapshot entry of the base each entry of the working tree replaces.

import { type CallSnapshot, isSummary } from '../../store/call-snapshot.ts'
import { groupBy } from '../../support/group-by.ts'
import { canonical } from '../../support/json.ts'

export interface FiledEntry {
  /** The call snapshot file's path in the repository. */
  path: string
  entry: CallSnapshot
}

/** A new test has no `before`, and a removed one no `after`. */
export interface EntryPair {
  before?: FiledEntry
  after?: FiledEntry
}

const inputsOf = (entry: CallSnapshot) => (isSummary(entry) ? entry.inputs.map(({ id }) => id).sort() : null)
const stepsOf = (entry: CallSnapshot) => entry.steps.map(({ step }) => step).sort()

const contentOf = ({ name, ...content }: CallSnapshot): string => canonical(content)

/** What two entries must have in common to be the same test, from the surest sign to the weakest. */
const IDENTITIES: ((filed: FiledEntry) => unknown)[] = [
  ({ path, entry }) => [path, entry.name],
  // The test's file was renamed.
  ({ entry }) => [entry.name, inputsOf(entry), stepsOf(entry)],
  // The test was renamed. Many tests share their inputs and steps, so those that did not change are paired first.
  ({ entry }) => contentOf(entry),
  ({ path, entry }) => [path, inputsOf(entry), stepsOf(entry)],
  ({ entry }) => [inputsOf(entry), stepsOf(entry)],
]

export function pairEntries(base: FiledEntry[], head: FiledEntry[]): EntryPair[] {
  const [removed, added] = [new Set(base), new Set(head)]
  const pairs: EntryPair[] = []
  const pairBy = (identify: (filed: FiledEntry) => unknown, candidates: Iterable<FiledEntry>) => {
    const keyOf = (filed: FiledEntry) => JSON.stringify([filed.entry.server, identify(filed)])
    const waiting = groupBy(candidates, keyOf)
    for (const after of added) {
      const before = waiting.get(keyOf(after))?.shift()
      if (!before) continue
      pairs.push({ before, after })
      removed.delete(before)
      added.delete(after)
    }
  }
  for (const identify of IDENTITIES) pairBy(identify, removed)
  // Format 1 has no inputs, and the update that writes a renamed test also upgrades it.
  const ofFormat1 = [...removed].filter(({ entry }) => !isSummary(entry))
  pairBy(({ entry }) => stepsOf(entry), ofFormat1)
  return [...pairs, ...[...added].map((after) => ({ after })), ...[...removed].map((before) => ({ before }))]
}
