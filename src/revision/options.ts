import * as v from 'valibot'
import { isObject } from '../support/json.ts'
import { type Time, time } from '../support/quantities.ts'
import { matching, optionalEntries, strict, text } from '../support/validate.ts'

/** A `base` for `compare()` that runs the same test on the source of another git commit. */
export interface RevisionOptions {
  /**
   * The branch, tag or commit to compare with, such as `'origin/main'`. Its merge base with HEAD is used. It is never
   * fetched.
   */
  ref: string
  /**
   * A shell command that installs the base's packages. It runs once, at the root of the base's checkout.
   * @default The working tree's packages are reused. If the lockfile differs, the base's lockfile is installed.
   */
  install?: string
  /** A shell command that builds the base. It runs once, after the install, at the root of the base's checkout. */
  build?: string
  /**
   * Git-ignored files and folders to copy to the base from the working tree, relative to the repository's root. `.env`
   * files are always included.
   */
  share?: readonly string[]
  /**
   * How long the base may take to reach `compare()`, or spend in a run with no model call in flight.
   * @default 30 s, plus twice the time that this test took to reach `compare()`.
   */
  timeoutMs?: Time
}

export const revisionSchema = strict({
  // Git would read a ref with a leading dash as an option.
  ref: matching<string>(
    "a branch, tag or commit, such as 'origin/main'",
    (ref) => typeof ref === 'string' && /^[^-\s^\0][^\0]*$/.test(ref),
  ),
  ...optionalEntries({ install: text, build: text, share: v.array(text, 'must be a list of paths'), timeoutMs: time }),
})

export type RevisionSettings = v.InferOutput<typeof revisionSchema>

export const isRevision = (side: unknown): side is RevisionSettings =>
  isObject(side) && ['ref', 'install', 'build', 'share'].some((option) => option in side)
