import { isCi } from '../support/ci.ts'
import { env } from '../support/env.ts'
import { fail } from '../support/errors.ts'
import { asObject } from '../support/json.ts'
import { quote } from '../support/text.ts'
import type { UpdateMode } from './scope.ts'

/** The runner's snapshot mode, from the state that it gives to matchers. */
export function readSnapshotMode(state: unknown): UpdateMode | undefined {
  const { snapshotUpdateState, _updateSnapshot } = asObject(asObject(state).snapshotState)
  return (['new', 'all', 'none'] as const).find((mode) => mode === (snapshotUpdateState ?? _updateSnapshot))
}

export const readUpdateVariable = (): string =>
  env('INFERENCE_BUDGET_UPDATE')
    ?.toLowerCase()
    .replace(/^true$/, '1') ?? '0'

/** What may be written: `all` replaces, `new` writes what is missing, `none` nothing, and `append` adds to a history. */
export function updateMode(ofRunner: UpdateMode | undefined, mayAppend: boolean): UpdateMode | 'append' {
  const asked = readUpdateVariable()
  if (asked === '1') return 'all'
  if (asked === 'append' && mayAppend) return 'append'
  if (!['0', 'false', 'append', 'prune'].includes(asked))
    fail(`INFERENCE_BUDGET_UPDATE must be 1, append or prune, not ${quote(asked)}.`)
  if (isCi() && ofRunner !== 'all') return 'none'
  return ofRunner ?? 'new'
}
