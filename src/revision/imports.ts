// Finds imports and exports with regular expressions, because the package has no parser for TypeScript or JSX.

import { escapeRegExp } from '../support/text.ts'

interface Binding {
  /** The exported name. It is `undefined` for a default or namespace import. */
  name: string | undefined
  local: string
  /** The binding as it is written, such as `answer as ask`. */
  text: string
}

export interface Import {
  from: string
  /** The statement as it is written. */
  text: string
  /** Empty if the module is only loaded for its side effects. */
  bindings: Binding[]
}

const STATIC_IMPORT =
  /(?<=^|;)[ \t]*import\s*(?!\s*type\s)(?:([\w$\s,{}*]+?)\s*from\s*)?['"]([^'"\n]+)['"](?:\s*with\s*\{.*?\})?/gm
const DYNAMIC_IMPORT =
  /(?<=^|;)[ \t]*(?:(?:const|let|var)\s*(\{[^{}]*\}|[\w$]+)\s*=\s*)?(?:await\s+import|require)\(\s*['"]([^'"\n]+)['"]\s*\)/gm

export const withoutComments = (source: string): string =>
  source.replace(/^[ \t]*\/\*[\s\S]*?\*\/|(^|[ \t])\/\/.*/gm, '')

/** A pattern for an identifier, which does not match inside a longer one. */
export const wholeWord = (name: string): string => `(?<![\\w$])${escapeRegExp(name)}(?![\\w$])`

function listBindings(clause: string): Binding[] {
  const [whole = '', named = ''] = clause.split(/[{}]/)
  const read = (list: string, isNamed: boolean) =>
    list.split(',').flatMap((item): Binding[] => {
      const [, name, local = name] = /^\s*(?!type\s)([\w$*]+)(?:(?:\s*as\s+|\s*:\s*)([\w$]+))?/.exec(item) ?? []
      return local ? [{ name: isNamed ? name : undefined, local, text: item.trim() }] : []
    })
  return [...read(whole, false), ...read(named, true)]
}

export function listImports(source: string): Import[] {
  const code = withoutComments(source)
  const statements = [...code.matchAll(STATIC_IMPORT), ...code.matchAll(DYNAMIC_IMPORT)]
  return statements.map(([text, clause = '', from = '']) => ({ from, text, bindings: listBindings(clause) }))
}

/** Whether the source visibly exports a value called `name`. It does not follow `export *`. */
export function exportsName(source: string, name: string): boolean {
  const word = wholeWord(name)
  const ways = [
    `export\\s+((async|abstract|const)\\s+)?(const|let|var|function|class|enum)[\\s*]*([{[][^=]*)?${word}`,
    `export\\s*\\{[^}]*(?<!type\\s+)${word}`,
    `export\\s+(const|let|var)\\s[^;\\n]*,\\s*${word}\\s*=`,
    `exports(\\.|\\[['"]|,\\s*['"])${word}`,
    `exports\\s*=\\s*\\{[\\s\\S]*${word}`,
  ]
  return new RegExp(ways.join('|')).test(withoutComments(source))
}
