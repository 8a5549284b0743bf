import { basename, dirname, join } from 'node:path'
import type { TestScope } from '../runner/scope.ts'
import { env } from '../support/env.ts'
import { fail } from '../support/errors.ts'
import { shortHash } from '../support/json.ts'
import { quote, suggest } from '../support/text.ts'
import { type CheckedCommon, SOURCES } from './options.ts'

type Source = (typeof SOURCES)[number]

/** A call's own `source` wins, so that a test can stay live while the variable switches the rest of the suite. */
export function sourceOf(option: Source | undefined): Source {
  const asked = option ?? env('INFERENCE_BUDGET_SOURCE')?.toLowerCase() ?? 'live'
  return (
    SOURCES.find((source) => source === asked) ??
    fail(`INFERENCE_BUDGET_SOURCE cannot be ${quote(asked)}. ${suggest(asked, SOURCES)}`)
  )
}

export function recordingPath(
  { recording, name }: CheckedCommon,
  scope: TestScope | undefined,
  caller: string,
): string {
  if (recording) return recording
  const file = scope?.identity.file
  if (!scope || !file) {
    return fail(
      `${caller}: give the file in "recording". It is named after the test only under the Vitest plugin or the Jest set-up file.`,
    )
  }
  const title = scope.nextName('recording', name)
  const slug = title
    .toLowerCase()
    .replace(/[^a-z0-9]+/g, '-')
    .slice(0, 60)
    .replace(/^-|-$/g, '')
  // The hash keeps apart titles that differ only in case, punctuation or script.
  return join(
    dirname(file),
    '__recordings__',
    basename(file),
    `${slug}${slug && '-'}${shortHash(title).slice(0, 6)}.json`,
  )
}
