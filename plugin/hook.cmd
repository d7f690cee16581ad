:<<'END_OF_CMD'
@echo off
setlocal
set CHRONICLE_PLUGIN=gemini-cli
if defined CLAUDE_PLUGIN_ROOT set CHRONICLE_PLUGIN=claude-code
if not "%~1"=="" set "CHRONICLE_PLUGIN=%~1"
set "program="
for %%p in (chronicle.exe) do set "program=%%~$PATH:p"
if exist "%~dp0.venv" set "program=%~dp0.venv\Scripts\chronicle.exe"
if not defined program exit /b 0
if exist "%program%" "%program%" hook
exit /b 0
END_OF_CMD

# Runs the plugin's hook with the Chronicle that `serve` chose. Without one it does nothing, and it never fails.
#
# An app has one hook command for every system, and `. FILE` means "run this" to both sh and PowerShell. So this file
# does the same thing twice: above for cmd, which takes the first line for a label, and below for sh.
venv=${CLAUDE_PLUGIN_ROOT:-${BASH_SOURCE%/plugin/*}}/plugin/.venv
app=${1:-${CLAUDE_PLUGIN_ROOT:+claude-code}}
program=chronicle
[ -d "$venv" ] && program=$venv/bin/chronicle
[ -d "$venv/Scripts" ] && program=$venv/Scripts/chronicle.exe # In Git Bash.
command -v "$program" >/dev/null && CHRONICLE_PLUGIN=${app:-gemini-cli} "$program" hook
exit 0
