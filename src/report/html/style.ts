export const STYLE = `
:root { color-scheme: light dark; --page: #f6f7f9; --card: #fff; --ink: #1c2128; --soft: #59636e; --rule: #dde1e6;
  --main: #2563c9; --base: #8b95a1; --prompt: #0d9488; --cold: #b96a00; --bad: #cf222e; --good: #1a7f37 }
@media (prefers-color-scheme: dark) { :root { --page: #0e1116; --card: #171c23; --ink: #e6edf3; --soft: #9aa5b1; --rule: #2e353f;
  --main: #6ca5ff; --base: #768390; --prompt: #2dd4bf; --cold: #f0b040; --bad: #ff7b72; --good: #56d364 } }
* { box-sizing: border-box }
body { margin: 0 auto; padding: 20px 12px; max-width: 1040px; background: var(--page); color: var(--ink);
  font: 15px/1.45 system-ui, sans-serif; overflow-wrap: anywhere }
h1 { font-size: 22px; margin: 0 4px 16px } h2 { font-size: 17px; margin: 0 0 10px }
h3 { font-size: 15px; margin: 16px 0 8px; padding-top: 14px; border-top: 1px solid var(--rule) } h2 + h3 { margin: 0; padding: 0; border: 0 }
.charts .scroll { margin: 0 } .charts table { width: 100% }
section { background: var(--card); border: 1px solid var(--rule); border-radius: 10px; padding: clamp(12px, 3vw, 22px); margin-bottom: 16px }
ul { list-style: none; padding: 0; margin: 10px 0 } li { margin: 4px 0; padding-left: 1.3em; text-indent: -1.3em }
li b, h1 b { display: inline-block; width: 1.3em; text-indent: 0 }
.pass b { color: var(--good) } .fail, .fail b { color: var(--bad) } .notice b { color: var(--cold) }
.facts { display: flex; flex-wrap: wrap; gap: 4px; margin: 6px 0; font-size: 13px; align-items: baseline }
.facts span { border: 1px solid var(--rule); border-radius: 5px; padding: 0 6px; color: var(--soft) }
.facts b { min-width: 3em } .facts .loud { color: var(--cold); border-color: currentColor; font-weight: 600 }
dl { display: grid; grid-template-columns: max-content 1fr; gap: 2px 14px; margin: 12px 0 } dt { font-weight: 600 } dd { margin: 0 }
.scroll { overflow-x: auto; margin: 12px 0 } table { border-collapse: collapse; font-variant-numeric: tabular-nums; white-space: nowrap }
th, td { text-align: left; padding: 3px 18px 3px 0; border-bottom: 1px solid var(--rule) } th { color: var(--soft); font-weight: 500 }
@media (max-width: 480px) { dl { font-size: 13px } table { font-size: 11.5px } th, td { padding-right: 6px } table { white-space: normal; overflow-wrap: normal } }
li div { text-indent: 0; color: var(--ink) } a { color: inherit; text-decoration-color: var(--base); text-underline-offset: 3px }
.overview { width: 100%; white-space: normal; overflow-wrap: anywhere; font-size: 14px } .overview td { vertical-align: top; padding-block: 6px }
.overview td:first-child { width: 1.6em; padding-right: 0 } .overview td:nth-child(2) { width: 30%; color: var(--ink) }
.overview td:last-child { width: 20%; padding-right: 0; color: var(--soft) } .overview tr:last-child td { border: 0 }
@media (max-width: 640px) { .overview thead { display: none } .overview tr { display: grid; grid-template-columns: 1.6em 1fr; padding: 8px 0 }
  .overview tr + tr { border-top: 1px solid var(--rule) } .overview tr td:nth-child(n) { width: auto; padding: 0; border: 0 } .overview td + td { grid-column: 2 } }
details { border-top: 1px solid var(--rule); padding: 8px 0 } summary { cursor: pointer; font-weight: 600 }
.charts { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(100%, 380px), 1fr)); gap: 18px 28px; margin: 16px 0 6px }
.wide { grid-column: 1 / -1 } figure { margin: 0; min-width: 0 } figcaption { font-weight: 600; font-size: 14px; margin-bottom: 6px }
.plot { padding: 0 14px 0 52px } .plot.bare { padding-left: 14px } svg { width: 100%; overflow: visible; display: block }
text, tspan { fill: var(--soft); font-size: 12px } text.name { fill: var(--ink); font-size: 13px }
.main { --c: var(--main) } .base { --c: var(--base) } .prompt { --c: var(--prompt) } .cold { --c: var(--cold) } .good { --c: var(--good) }
.bad, .limit { --c: var(--bad) } .median { --c: var(--ink) } .grid { --c: var(--rule) }
.band { --c: color-mix(in srgb, var(--base) 28%, transparent) } .missed { --c: color-mix(in srgb, var(--bad) 13%, transparent) }
circle, rect { fill: var(--c) } circle { fill-opacity: .9 } line { stroke: var(--c) } line.curve { stroke-width: 2 }
line.limit { stroke-width: 2; stroke-dasharray: 5 3 } line.median { stroke-width: 1.5 } line.whisker { stroke-width: 4; stroke-linecap: round }
.legend { margin: 4px 0 0; font-size: 13px; color: var(--soft); display: flex; flex-wrap: wrap; gap: 0 14px }
i { background: var(--c) } .legend i { display: inline-block; width: 10px; height: 10px; border-radius: 2px; margin-right: 5px }
.legend .median, .legend .limit { width: 3px; height: 12px }
.waterfall { margin: 12px 0 } .waterfall .plot { padding: 0 } .waterfall text.name { paint-order: stroke; stroke: var(--card); stroke-width: 4px }
.phases { margin-bottom: 10px; font-size: 13px } .bar { display: flex; height: 20px; gap: 1px } .bar i { min-width: 2px; border-radius: 2px }
`
