import { isObject } from '../support/json.ts'
import { writeText } from './text-file.ts'

/** Indented JSON with each list of plain values on one line, so that a diff shows one read or one sample's gaps a line. */
export function toJson(value: unknown, indent = ''): string {
  const inner = `${indent}  `
  if (Array.isArray(value) && value.some((item) => typeof item === 'object' && item !== null)) {
    return `[\n${value.map((item) => inner + toJson(item, inner)).join(',\n')}\n${indent}]`
  }
  const entries =
    isObject(value) && typeof value.toJSON !== 'function'
      ? Object.entries(value).filter(([, item]) => item !== undefined)
      : []
  if (entries.length === 0) return JSON.stringify(value) ?? 'null'
  return `{\n${entries.map(([key, item]) => `${inner}${JSON.stringify(key)}: ${toJson(item, inner)}`).join(',\n')}\n${indent}}`
}

export const writeJson = (path: string, value: unknown): void => writeText(path, `${toJson(value)}\n`)
