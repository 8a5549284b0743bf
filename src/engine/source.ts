import { isCi } from '../support/ci.ts'
import { env } from '../support/env.ts'
import { fail } from '../support/errors.ts'
import { quote, suggest } from '../support/text.ts'

export const SOURCES = ['live', 'record', 'replay', 'auto'] as const

export type Source = (typeof SOURCES)[number]

/** The option overrides the variable, so that one test can stay live while the rest of the suite is replayed. */
export function resolveSource(option: Source | undefined): Source {
  const asked = option ?? env('INFERENCE_BUDGET_SOURCE')?.toLowerCase() ?? 'live'
  const source =
    SOURCES.find((known) => known === asked) ??
    fail(`INFERENCE_BUDGET_SOURCE cannot be ${quote(asked)}. ${suggest(asked, SOURCES)}`)
  // CI must fail on an outdated recording, because a new one would never be committed.
  return source === 'auto' && isCi() ? 'replay' : source
}
