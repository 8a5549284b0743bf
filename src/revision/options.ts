import * as v from 'valibot'
import { isObject } from '../support/json.ts'
import { type Time, time } from '../support/quantities.ts'
import { matching, strict, text } from '../support/validate.ts'

/** This same test, run on the source of another commit. */
export interface RevisionOptions {
  /** The base is its merge base with HEAD. It is never fetched. */
  ref: string
  /** A shell command, run once at the root of the base's checkout. @default the packages are shared, or installed by the lockfile where that differs */
  install?: string
  /** A shell command, run once after that. */
  build?: string
  /** Ignored files and folders that the base takes from the working tree, from the repository's root. `.env` files always are. */
  share?: readonly string[]
  /** How long the base may take to reach the race, or stay in a run with no model call. @default 30 s, and twice what this test took */
  timeoutMs?: Time
}

export const revisionSchema = strict({
  // It is an argument of git's, which would take a leading dash for an option.
  ref: matching<string>(
    "a branch, tag or commit, such as 'origin/main'",
    (ref) => typeof ref === 'string' && /^[^-\s^\0][^\0]*$/.test(ref),
  ),
  ...v.partial(
    v.object({ install: text, build: text, share: v.array(text, 'must be a list of paths'), timeoutMs: time }),
  ).entries,
})

export type RevisionSettings = v.InferOutput<typeof revisionSchema>

export const isRevision = (side: unknown): side is RevisionSettings =>
  isObject(side) && ['ref', 'install', 'build', 'share'].some((option) => option in side)
