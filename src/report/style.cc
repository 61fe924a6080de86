#include "report/sections.h"

namespace kirsch::core {

std::string_view page_style() {
  return R"css(
:root { color-scheme: light dark; --page: #faf8f6; --card: #fff; --ink: #221d1e; --dim: #6e6567; --rule: #e6e0de;
  --wash: #f3efed; --accent: #b3203f; --faint: #efc3cc; --second: #1f6f8b;
  --mono: ui-monospace, SFMono-Regular, Menlo, Consolas, "DejaVu Sans Mono", monospace; }
@media (prefers-color-scheme: dark) {
  :root { --page: #171415; --card: #211d1e; --ink: #ece6e7; --dim: #a3999b; --rule: #383132; --wash: #2b2627;
    --accent: #f2708c; --faint: #5e2e39; --second: #63b6d3; } }
* { box-sizing: border-box; }
body { margin: 0 auto; padding: 2rem 1.25rem 4rem; max-width: 76rem; background: var(--page); color: var(--ink);
  font: 15px/1.5 system-ui, sans-serif; }
h1 { margin: 0 0 1rem; font-size: 1.7rem; overflow-wrap: anywhere; }
h2 { margin: 2.5rem 0 .25rem; font-size: 1.2rem; }
h3 { margin: 0 0 .5rem; font-size: .9rem; font-weight: 500; overflow-wrap: anywhere; }
p { margin: 0 0 .75rem; max-width: 54rem; color: var(--dim); }
a { color: var(--accent); text-decoration: none; }
a:hover { text-decoration: underline; }
nav { display: flex; flex-wrap: wrap; gap: .25rem 1.25rem; margin: 1rem 0; }
code, pre, .code, .row { font: 12.5px/1.5 var(--mono); }
pre { margin: 0; overflow: auto; max-height: 32rem; }
pre.chain { white-space: pre-wrap; overflow-wrap: anywhere; }
small, .dim { color: var(--dim); }
small { display: block; font-size: 11.5px; }
.card { margin-bottom: .75rem; padding: .75rem 1rem; background: var(--card); border: 1px solid var(--rule);
  border-radius: 8px; overflow-x: auto; }
.facts { display: grid; grid-template-columns: repeat(auto-fit, minmax(10rem, 1fr)); gap: 0 .75rem; }
.facts b { font-size: 1.2rem; font-weight: 600; }
summary { cursor: pointer; }
table { width: 100%; border-collapse: collapse; font-variant-numeric: tabular-nums; }
th { color: var(--dim); font-size: .8rem; font-weight: 500; text-align: left; }
th, td { padding: .25rem .5rem; white-space: nowrap; }
tr + tr { border-top: 1px solid var(--rule); }
td.code, td.prose { white-space: normal; }
.right { text-align: right; }
.gauge { width: 22%; min-width: 5rem; }
.bar { display: block; position: relative; height: 10px; background: var(--wash); border-radius: 3px; overflow: hidden; }
.bar i { position: absolute; height: 100%; background: var(--accent); }
.bar i.faint { background: var(--faint); }
.bar.second i { background: var(--second); }
.bar.over i { background: repeating-linear-gradient(45deg, var(--accent) 0 4px, var(--faint) 4px 8px); }
.tree { padding: .5rem; }
.row { display: grid; grid-template-columns: 2.5rem minmax(20rem, 1fr) auto 7rem; gap: .75rem; align-items: baseline;
  min-width: 44rem; padding: 2px .5rem 2px 0; border-radius: 4px; list-style: none; }
.row:hover, .row:has(:target) { background: var(--wash); }
.number { color: var(--dim); text-align: right; scroll-margin-top: 30vh; }
.number:target { color: var(--accent); font-weight: 700; }
.what { padding-left: calc(var(--indent) * 2ch + 2ch); overflow-wrap: anywhere; }
.what b { color: var(--accent); font-weight: 600; }
.fold > summary .what::before { content: "▸"; display: inline-block; width: 2ch; margin-left: -2ch; color: var(--dim); }
.fold[open] > summary .what::before { content: "▾"; }
.cost { text-align: right; white-space: nowrap; }
.asm { margin: 0 .5rem 2px calc(3.25rem + var(--indent) * 2ch + 2ch); font: 12.5px/1.3 var(--mono); }
.asm summary { width: fit-content; color: var(--second); font-size: 11.5px; }
.asm pre { margin: .25rem 0; padding: .5rem .75rem; background: var(--wash); border-radius: 6px; }
.operand { display: grid; grid-template-columns: 8rem 1fr; gap: 1rem; align-items: center; padding: .6rem 0;
  border-top: 1px solid var(--rule); overflow-wrap: anywhere; }
.operand > div + div { display: flex; flex-wrap: wrap; gap: .75rem 1.5rem; align-items: end; }
figure { margin: 0; min-width: 8rem; }
figure svg { display: block; overflow: visible; }
figcaption { margin-top: .3rem; color: var(--dim); font: 11.5px/1.4 var(--mono); }
.whole { fill: var(--wash); stroke: var(--dim); }
figure path { stroke: var(--dim); stroke-width: .5; opacity: .7; }
.tile { fill: var(--accent); opacity: .85; }
.second .tile { fill: var(--second); }
.roofline { display: block; width: 100%; min-width: 36rem; max-width: 60rem; margin: auto; }
.roofline text { fill: var(--dim); font-size: 12px; paint-order: stroke; stroke: var(--card); stroke-width: 4px; }
.roofline circle { fill: var(--accent); stroke: var(--card); stroke-width: 2; }
.grid { stroke: var(--rule); }
.roof { stroke: var(--second); stroke-width: 2; stroke-linecap: round; }
.roof.level2 { stroke-dasharray: 1 5; }
.roof.level3 { stroke-dasharray: 7 6; }
)css";
}

}  // namespace kirsch::core
