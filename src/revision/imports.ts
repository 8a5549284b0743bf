// Reads imports and exports by their look. The source may be TypeScript or JSX, for which the package has no parser.

export interface Import {
  from: string
  /** The named ones, as the module calls them. */
  names: string[]
  /** It takes the default or the whole module, or only loads it. */
  isWhole: boolean
}

const STATIC = /(?:^|;)[ \t]*import\s*(?!\s*type\s)(?:([\w$\s,{}*]+?)\s*from\s*)?['"]([^'"\n]+)['"]/gm
const CALLED =
  /(?:^|;)[ \t]*(?:(?:const|let|var)\s*(\{[^{}]*\}|[\w$]+)\s*=\s*)?(?:await\s+import|require)\(\s*['"]([^'"\n]+)['"]/gm

const withoutComments = (source: string) => source.replace(/^[ \t]*\/\*[\s\S]*?\*\/|(^|[ \t])\/\/.*/gm, '')

export function listImports(source: string): Import[] {
  const code = withoutComments(source)
  return [...code.matchAll(STATIC), ...code.matchAll(CALLED)].map(([, clause = '', from = '']) => {
    const listed = /\{([\s\S]*)\}/.exec(clause)?.[1]?.split(',') ?? []
    const names = listed.flatMap((item) => /^\s*(?!type\s)([\w$]+)/.exec(item)?.[1] ?? [])
    return { from, names, isWhole: !clause.trim().startsWith('{') }
  })
}

/** Whether a module surely exports a value of that name. */
export function exportsName(source: string, name: string): boolean {
  const word = `(?<![\\w$])${name.replaceAll('$', '\\$')}(?![\\w$])`
  const ways = [
    `export\\s+((async|abstract|const)\\s+)?(const|let|var|function|class|enum)[\\s*]*([{[][^=]*)?${word}`,
    `export\\s*\\{[^}]*(?<!type\\s+)${word}`,
    `export\\s+(const|let|var)\\s[^;\\n]*,\\s*${word}\\s*=`,
    `exports\\.${word}`,
    `exports\\s*=\\s*\\{[\\s\\S]*${word}`,
  ]
  return new RegExp(ways.join('|')).test(withoutComments(source))
}
