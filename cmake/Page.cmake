# Joins the report's page. A script, with ESBUILD, PLOTLY, FOLDER and PAGE defined.
function(minify result file)
  execute_process(COMMAND ${ESBUILD} --minify --log-level=error ${ARGN} ${file}
                  OUTPUT_VARIABLE text COMMAND_ERROR_IS_FATAL ANY)
  set(${result} "${text}" PARENT_SCOPE)
endfunction()

minify(STYLE ${FOLDER}/style.css)
minify(SCRIPT ${FOLDER}/main.js --bundle --keep-names)
minify(LIBRARY ${PLOTLY})
# Its licence asks for its notice in every copy.
file(STRINGS ${PLOTLY} NOTICE LIMIT_COUNT 6)
list(JOIN NOTICE "\n" NOTICE)
set(DATA "@")
string(APPEND DATA "DATA@")
configure_file(${FOLDER}/index.html ${PAGE} @ONLY)
file(TOUCH ${PAGE})
