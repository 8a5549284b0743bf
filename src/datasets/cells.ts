import { fail } from '../support/errors.ts'
import { quote } from '../support/text.ts'
import { describeValue } from '../support/validate.ts'

export interface Cell {
  name: string
  value: unknown
}

export function refuseCell({ name, value }: Cell, where: string, expected: string): never {
  return fail(`${where}: ${quote(name)} must be ${expected}, not ${describeValue(value)}. Mend or remove the row.`)
}

export function isEmpty(value: unknown): boolean {
  if (typeof value === 'string') return value.trim() === ''
  return value === null || value === undefined || (Array.isArray(value) && value.length === 0)
}

const textIn = ({ value }: Cell) => (typeof value === 'string' || typeof value === 'number' ? `${value}`.trim() : '')

/** Reads a token count, also in the forms that spreadsheets write: 1,234 or 1.234 or 12.0 or 1.2E+03. */
export function tokensIn(cell: Cell, where: string): number {
  const text = textIn(cell)
  if (/^\d{1,9}([.,]00?)?$/.test(text)) return Number.parseInt(text, 10)
  if (/^\d(\.\d+)?e\+?0?\d$/i.test(text) && Number.isInteger(Number(text))) return Number(text)
  // 1.000 is one or a thousand, depending on who saved it.
  const grouped = /^[1-9]\d{0,2}([\s.,']\d{3}){1,2}$/.test(text) && !/^\d+[.,]000$/.test(text)
  if (grouped && typeof cell.value === 'string') return Number(text.replace(/\D/g, ''))
  return refuseCell(cell, where, 'a whole number of tokens, in digits only')
}

/** Reads a time in the file's own unit. It refuses 1,234, in which the comma could mark thousands or decimals. */
export function timeIn(cell: Cell, where: string, unit: string): number {
  const text = textIn(cell)
    .replace(/(?<=\d)\s(?=\d{3}\b)/g, '')
    .replace(/^(\d+),(\d{1,2}|\d{4,})$/, '$1.$2')
  if (/^(\d+\.?\d*|\.\d+)(e[+-]?\d\d?)?$/i.test(text)) return Number(text)
  return refuseCell(cell, where, `a number of ${unit}, such as 1234.5`)
}

const DATE = /^(\d{4})[-/](\d\d)[-/](\d\d)[ T](\d\d:\d\d:\d\d)(?:[.,](\d+))? ?(?:Z|UTC|([+-]\d\d):?(\d\d)?)?$/

export const looksLikeDate = (cell: Cell): boolean => /^\d+[-/.]\d+[-/.]\d+/.test(textIn(cell))

/** Reads a date as Unix time in ms. With no zone it is UTC, so that daylight saving cannot move a call. */
export function dateIn(cell: Cell, where: string): number {
  const [, year, month, day, time, fraction = '0', hours = '+00', minutes = '00'] = DATE.exec(textIn(cell)) ?? []
  const ms = Date.parse(`${year}-${month}-${day}T${time}${hours}:${minutes}`)
  const daysInMonth = new Date(Date.UTC(Number(year), Number(month), 0)).getUTCDate()
  if (!year || Number.isNaN(ms) || Number(day) > daysInMonth)
    refuseCell(cell, where, 'a date and time such as 2024-05-10 18:15:46.68')
  return ms + Number(`0.${fraction}`) * 1000
}
