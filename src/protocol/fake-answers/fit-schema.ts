// Generates a value that fits a JSON Schema. It can copy the structure of another value, but never its content.

import { asAmount, asList, asObject, asText, canonical, isObject, type JsonObject } from '../../support/json.ts'
import { MAX_LENGTH, plainNumber, plainString } from './plain-values.ts'

/** Below the `optional` depth only required values are generated, so that a recursive schema ends. */
const DEPTH = { optional: 3, most: 40 }
const MAX_VALUES = 100_000

const typeOf = (value: unknown) => (value === null ? 'null' : Array.isArray(value) ? 'array' : typeof value)

/** Gemini writes type names in capitals. */
function listTypes(schema: JsonObject): string[] {
  const named = [schema.type ?? []].flat().map((type) => String(type).toLowerCase())
  const implied = schema.properties ? ['object'] : schema.items || schema.prefixItems ? ['array'] : []
  return [...(named.length > 0 ? named : implied), ...(schema.nullable ? ['null'] : [])]
}

const allows = (types: string[], like: unknown) =>
  types.includes(typeOf(like)) || (typeof like === 'number' && types.includes('integer'))

const LOWER_BOUNDS = ['minimum', 'exclusiveMinimum', 'minLength', 'minItems', 'minProperties']
const UPPER_BOUNDS = ['maximum', 'exclusiveMaximum', 'maxLength', 'maxItems', 'maxProperties']

const greatestDivisor = (a: number, b: number): number => (b < 1e-9 ? a : greatestDivisor(b, a % b))

/** The value of a keyword that satisfies both of two schemas. */
function narrow(keyword: string, a: unknown, b: unknown): unknown {
  if (typeof a === 'number' && typeof b === 'number') {
    if (LOWER_BOUNDS.includes(keyword)) return Math.max(a, b)
    if (UPPER_BOUNDS.includes(keyword)) return Math.min(a, b)
    if (keyword === 'multipleOf') return (a * b) / greatestDivisor(a, b)
  }
  if (keyword === 'required' || keyword === 'pattern') return [a, b].flat()
  if (keyword === 'enum') return asList(a).filter((value) => asList(b).map(canonical).includes(canonical(value)))
  if (keyword === 'type') {
    const [first, second] = [listTypes({ type: a }), listTypes({ type: b })]
    const isIn = (types: string[], type: string) =>
      types.includes(type) || (type === 'integer' && types.includes('number'))
    const common = [...first, ...second].filter((type) => isIn(first, type) && isIn(second, type))
    return common.length > 0 ? common : b
  }
  if (!isObject(a) || !isObject(b)) return b
  if (keyword === 'items' || keyword === 'additionalProperties') return { allOf: [a, b] }
  if (keyword !== 'properties') return b
  return Object.fromEntries(Object.keys({ ...a, ...b }).map((key) => [key, { allOf: [a[key], b[key]] }]))
}

function combine(a: JsonObject, b: JsonObject): JsonObject {
  const inBoth = Object.keys(b).filter((keyword) => Object.hasOwn(a, keyword))
  return {
    ...a,
    ...b,
    ...Object.fromEntries(inBoth.map((keyword) => [keyword, narrow(keyword, a[keyword], b[keyword])])),
  }
}

/** A segment of a `$ref` has JSON Pointer escapes, and may be percent-encoded too. */
const readStep = (step: string) =>
  step
    .replace(/(%[\da-f]{2})+/gi, (bytes) => Buffer.from(bytes.replaceAll('%', ''), 'hex').toString())
    .replaceAll('~1', '/')
    .replaceAll('~0', '~')

class Fitter {
  #root: unknown
  #made = 0

  constructor(root: unknown) {
    this.#root = root
  }

  /** Resolves `$ref` and `allOf`, and picks one branch of `anyOf` or `oneOf`, to give a single schema. */
  #flatten(given: unknown, like: unknown, depth: number, hops = 0): JsonObject {
    const { $ref, allOf, anyOf, oneOf, ...own } = asObject(given)
    if (hops > DEPTH.most || ++this.#made > MAX_VALUES) return own
    const steps = asText($ref)?.split('/').slice(1)
    const target = steps?.reduce((at, step) => Object(at)[readStep(step)], this.#root)
    const flatten = (schema: unknown) => this.#flatten(schema, like, depth, hops + 1)
    const choices = asList(anyOf ?? oneOf).map(flatten)
    const [chosen = {}] = choices.sort((a, b) => suitability(b, like, depth) - suitability(a, like, depth))
    return [...[target ?? [], asList(allOf)].flat().map(flatten), chosen].reduce(combine, own)
  }

  fit(given: unknown, like: unknown, depth = 0): unknown {
    const schema = this.#flatten(given, like, depth)
    if ('const' in schema) return schema.const
    // The real answer's choice is private, so take the shortest value, which always fits in the same space.
    const listed = asList(schema.enum).filter((value) => value !== null)
    if (listed.length > 0) return listed.toSorted((a, b) => JSON.stringify(a).length - JSON.stringify(b).length)[0]
    if (Array.isArray(schema.enum)) return null
    const types = listTypes(schema)
    const mayEnd = types.includes('null') && (like === null || (like === undefined && depth > DEPTH.optional))
    if (mayEnd || depth > DEPTH.most || this.#made > MAX_VALUES) return null
    const usual = types.find((type) => type !== 'null') ?? types[0] ?? typeOf(like === undefined ? '' : like)
    const type = types.includes(typeOf(like)) ? typeOf(like) : usual
    if (type === 'object') return this.#fitObject(schema, like, depth)
    if (type === 'array') return this.#fitList(schema, like, depth)
    if (type === 'number' || type === 'integer') return plainNumber(schema, type === 'integer')
    if (type === 'string') return plainString(schema)
    return type === 'boolean' ? false : null
  }

  #fitObject(schema: JsonObject, like: unknown, depth: number): JsonObject {
    const properties = asObject(schema.properties)
    const optional = Object.keys(properties).filter((key) => (isObject(like) ? key in like : depth < DEPTH.optional))
    const keys = [...new Set([...optional, ...asList(schema.required).map(String)])]
    const spare = [...Object.keys(properties), ...asList(asObject(schema.propertyNames).enum).map(String)]
    const least = Math.min(asAmount(schema.minProperties) ?? 0, MAX_LENGTH)
    while (keys.length < least) keys.push(spare.find((key) => !keys.includes(key)) ?? `x${keys.length}`)
    const fitValue = (key: string) =>
      this.fit(
        Object.hasOwn(properties, key) ? properties[key] : schema.additionalProperties,
        asObject(like)[key],
        depth + 1,
      )
    return Object.fromEntries(keys.map((key) => [key, fitValue(key)]))
  }

  #fitList(schema: JsonObject, like: unknown, depth: number): unknown[] {
    const tuple = asList(schema.prefixItems ?? schema.items)
    const usual = Array.isArray(like) ? like.length : tuple.length || Number(depth < DEPTH.optional)
    const length = Math.min(
      Math.max(0, MAX_VALUES - this.#made),
      Math.max(usual, Number(schema.minItems ?? 0)),
      Number(schema.maxItems ?? MAX_LENGTH),
      tuple.length > 0 && (schema.items === false || schema.additionalItems === false) ? tuple.length : Infinity,
      MAX_LENGTH,
    )
    return Array.from({ length }, (_, i) => {
      const item = tuple[i] ?? schema.items
      return this.fit(schema.uniqueItems ? this.#setApart(item, i, depth + 1) : item, asList(like)[i], depth + 1)
    })
  }

  /** Narrows an item schema so that each `index` gives a different value, for `uniqueItems`. */
  #setApart(given: unknown, index: number, depth: number): JsonObject {
    const item = this.#flatten(given, undefined, depth)
    if (Array.isArray(item.enum)) return { const: item.enum[index % item.enum.length] }
    if (isObject(item.properties) && depth <= DEPTH.optional) {
      const apart = Object.entries(item.properties).map(([key, one]) => [key, this.#setApart(one, index, depth + 1)])
      return { ...item, properties: Object.fromEntries(apart) }
    }
    const next = plainNumber(item, true) + index * (asAmount(item.multipleOf) ?? 1)
    const minimum = Math.min(next, Number(item.maximum ?? next))
    return {
      ...item,
      minimum,
      minLength: Math.min((asAmount(item.minLength) ?? 1) + index, asAmount(item.maxLength) ?? Infinity),
    }
  }
}

/** Scores a branch of a union by how well it matches `like`. Without `like`, `null` wins only when deeply nested. */
function suitability(choice: JsonObject, like: unknown, depth: number): number {
  const types = listTypes(choice)
  if (like === undefined) return types[0] === 'null' ? depth - DEPTH.optional - 0.5 : 0
  const keys = Object.keys(asObject(like))
  const lacking = asList(choice.required).filter((key) => !keys.includes(String(key)))
  return allows(types, like) ? keys.filter((key) => key in asObject(choice.properties)).length - lacking.length : -1e6
}

/** With `like`, the result has the same types, optional keys and array lengths as that value. */
export const fitSchema = (schema: unknown, like?: unknown): unknown => new Fitter(schema).fit(schema, like)
