// Identifies each input of an app, so that a call snapshot can judge it against itself wherever it is in the list.

import { isMap, isRegExp, isSet } from 'node:util/types'
import { normalise } from '../protocol/prompt/fingerprint.ts'
import type { InputName } from '../steps/requested-call.ts'
import { fail } from '../support/errors.ts'
import { isObject, shortHash } from '../support/json.ts'
import { clip, quote } from '../support/text.ts'
import type { ObservePlan } from './plan.ts'

const HASH_DIGITS = 8

/** Throws for a value whose content JSON cannot see, such as a function or a `Request`. */
function showContent(_key: string, value: unknown): unknown {
  if (isMap(value) || isSet(value)) return [...value]
  if (typeof value === 'bigint' || isRegExp(value)) return String(value)
  const isOpaque =
    isObject(value) && Object.keys(value).length === 0 && (value.constructor?.name ?? 'Object') !== 'Object'
  if (isOpaque || typeof value === 'function') throw new TypeError('The input is opaque.')
  return value
}

/** An input that has no JSON form is known by its position. */
function hashInput(input: unknown, index: number, patterns: readonly RegExp[]): string {
  try {
    return shortHash(normalise(JSON.parse(JSON.stringify([input], showContent)), patterns)).slice(0, HASH_DIGITS)
  } catch {
    return `#${index + 1}`
  }
}

/** Names the inputs in their order. Without any, all the runs count as one input. */
export function nameInputs({ inputs, inputId, normalize = [] }: ObservePlan): InputName[] {
  if (!inputs)
    return inputId
      ? fail('"inputId" names each of the "inputs", and there are none.')
      : [{ id: 'no input', label: 'the run without an input' }]
  const seen = new Map<string, string>()
  return inputs.map((input, i) => {
    const hash = hashInput(input, i, normalize)
    if (!inputId) return { id: hash, label: `input ${i + 1}` }
    const id = inputId(input)
    if (typeof id !== 'string' || id === '')
      return fail(`"inputId" must return a non-empty string, and did not for input ${i + 1}.`)
    if ((seen.get(id) ?? hash) !== hash)
      fail(`"inputId" returned ${quote(id)} for two different inputs. Give each its own id.`)
    seen.set(id, hash)
    return { id, label: `input ${quote(clip(id, 40))}` }
  })
}
