// Detects an app that caches its own answers. Its warm-up fills that cache, so the measured runs would look instant.

import { groupBy } from '../../support/group-by.ts'
import type { Call } from '../call.ts'
import type { Run } from '../run.ts'
import { didRunSucceed } from './run-result.ts'

const startOf = ({ app }: Run) => app?.startMs ?? 0

const isSameStep = ({ place: a }: Call, { place: b }: Call) => a?.step === b?.step || a?.key === b?.key

/** For the runs of one input: the first one's last foreground generation call, and the runs that started after it. */
function findRepeats(runs: Run[]): { answer: Call; repeats: Run[] } | [] {
  const [first, ...others] = runs.toSorted((a, b) => startOf(a) - startOf(b))
  // If a stream reached the user, that was the answer, and a later call that is not streamed is a judge or the like.
  const answer = first?.calls.findLast(
    ({ place, streamed }) => place?.kind === 'generation' && (streamed || !first.app?.streamsThrough),
  )
  // Old recordings have no keys, and replay to the values that they always had.
  if (!answer?.place?.key) return []
  const answeredMs = answer.place.span[1]
  const repeats = others.filter((run) => startOf(run) >= answeredMs)
  return repeats.length > 0 ? { answer, repeats } : []
}

/**
 * The runs that the app answered from its own cache. It has one if, for every input that was repeated, no repeat makes
 * the first run's last generation call. `runs` must include the warm-ups.
 */
export function findCacheHits(runs: readonly Run[]): Set<Run> {
  // A run that failed, or whose calls were not all seen, may lack the call for that reason.
  const complete = runs.filter(({ calls, app }) => app && !app.unseen?.length && didRunSucceed(calls, app))
  const inputs = [...groupBy(complete, ({ app }) => app?.input).values()].flatMap(findRepeats)
  const isCached = inputs.every(({ answer, repeats }) =>
    repeats.every(({ calls }) => !calls.some((call) => isSameStep(call, answer))),
  )
  return new Set(isCached ? inputs.flatMap(({ repeats }) => repeats) : [])
}
